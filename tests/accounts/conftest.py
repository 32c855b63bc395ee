import pytest
from argon2 import PasswordHasher, profiles
from fastapi.testclient import TestClient

from app.accounts import passwords


@pytest.fixture(autouse=True)
def fast_password_hasher(monkeypatch):
    monkeypatch.setattr(passwords, "hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))


@pytest.fixture
def create_browser_client(app):
    """Return a factory for clients that start without cookies and do not follow redirects."""
    return lambda address="192.0.2.1", **options: TestClient(
        app, follow_redirects=False, client=(address, 1), **options
    )


@pytest.fixture
def browser_client(create_browser_client):
    return create_browser_client()
