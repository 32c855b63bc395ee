import sqlite3

import httpx2
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy.exc import OperationalError

from app.web.errors import register_error_handlers

ASYNC_FORM = {"X-Async-Form": "1"}


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/api/v1/nothing", None, 404),
        ("PUT", "/api/v1/stats", None, 405),
        ("GET", f"/api/v1/posts/{2**64}", None, 422),
        ("POST", "/api/v1/posts", "{", 422),
        ("POST", "/api/v1/posts/1/notes", '{"note": "' + "x" * 1_000_000 + '"}', 413),
    ],
    ids=["unknown", "method", "id", "json", "size"],
)
def test_api_error_has_code_and_message(create_api_client, method, path, body, status):
    headers = {"Content-Type": "application/json"}
    response = create_api_client("admin").request(method, path, content=body, headers=headers)
    assert response.status_code == status
    assert set(response.json()["error"]) == {"code", "message"}


def test_post_routes_accept_bodies_over_default_limit(create_api_client):
    client = create_api_client("admin")
    posts = [{"text": f"{index} " + "x" * 99_000} for index in range(12)]
    assert client.post("/api/v1/posts", json={"posts": posts}).status_code == 202
    lines = "".join(f'{{"text": "{post["text"]}"}}\n' for post in posts)
    assert client.post("/api/v1/batches", files={"file": ("posts.jsonl", lines)}).status_code == 202


def test_validation_error_contains_no_pattern(create_api_client):
    response = create_api_client("admin").get("/api/v1/posts?after=x")
    assert response.json()["error"]["message"] == "after: Input is not in the expected format"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "“Hours” is required."),
        ({"hours": "x"}, "“Hours” must be a whole number."),
        ({"hours": "0"}, "“Hours” must be greater than or equal to 1."),
    ],
)
def test_form_error_is_plain_fragment(create_session_client, fields, expected):
    response = create_session_client("admin").post("/admin/sources/1/silence", data=fields, headers=ASYNC_FORM)
    assert expected in response.text
    assert "<html" not in response.text


@pytest.mark.parametrize(
    ("path", "expected"),
    [("/admin/tokens/1/revoke", "/admin/tokens"), ("/admin/people/1/reset", "/admin/people/1"), ("/sign-out", "/")],
)
def test_get_of_form_action_redirects_to_parent_page(anonymous_client, path, expected):
    assert anonymous_client.get(path, follow_redirects=False).headers["location"] == expected


class TestServerErrors:
    @pytest.fixture
    def app(self):
        app = FastAPI()
        register_error_handlers(app)

        @app.get("/api/database")
        def raise_database_error():
            raise OperationalError("", None, sqlite3.OperationalError("database or disk is full"))

        @app.get("/api/bug")
        def raise_value_error():
            raise ValueError("private words")

        return app

    def test_500_hides_exception_message(self, app):
        assert "private words" not in TestClient(app, raise_server_exceptions=False).get("/api/bug").text

    @pytest.mark.parametrize(("path", "status"), [("/api/database", 503), ("/api/bug", 500)])
    def test_keep_alive_client_can_send_next_request(self, server_url, path, status):
        with httpx2.Client(base_url=server_url, trust_env=False) as client:
            assert {client.get(path).status_code for _ in range(10)} == {status}

    def test_503_is_not_reraised_to_server(self, app):
        assert TestClient(app).get("/api/database").status_code == 503
