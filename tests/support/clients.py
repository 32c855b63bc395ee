"""Fixtures for the application and its HTTP clients."""

import pytest
from fastapi.testclient import TestClient

from app.main import create_app
from testkit.users import create_browser_session, create_user_token, make_user


@pytest.fixture(scope="session")
def shared_app():
    return create_app()


@pytest.fixture
def app(shared_app, database):
    return shared_app


@pytest.fixture
def anonymous_client(app):
    return TestClient(app)


@pytest.fixture
def create_session_client(app):
    """`create_session_client(role, name)` returns a client with a session cookie, a CSRF header and `.actor`."""

    def create_client(role, name=None):
        actor = make_user(role, name)
        cookies, csrf_token = create_browser_session(actor)
        client = TestClient(app, cookies=cookies, headers={"X-CSRF-Token": csrf_token})
        client.actor = actor
        return client

    return create_client


@pytest.fixture
def create_api_client(app):
    """`create_api_client(role, name)` returns a client with a bearer token and `.actor`."""

    def create_client(role, name=None):
        actor = make_user(role, name)
        client = TestClient(app, headers={"Authorization": f"Bearer {create_user_token(actor)}"})
        client.actor = actor
        return client

    return create_client
