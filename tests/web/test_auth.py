"""Authorization of every route. A new route fails here until a pattern in ALLOWED_CALLERS matches it."""

import re
from fnmatch import fnmatchcase

import anyio.from_thread
import httpx2
import pytest
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from app.web.auth import PUBLIC_ACCESS, Admin, PermissionChecker, Reviewer, allow_anonymous, iter_dependencies
from testkit.users import create_browser_session, create_source_token, create_user_token, make_user
from tests.accounts.forms import build_bearer_header

ADMINS = {"admin"}
REVIEWERS = {"moderator", "admin"}
AUDITORS = {"auditor", "admin"}
USERS = {"moderator", "auditor", "admin"}
ANYONE = USERS | {"source", "anonymous"}

# The first matching pattern applies. Public routes are listed one by one.
ALLOWED_CALLERS = {
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "GET /docs": ANYONE,
    "GET /metrics": ANYONE,  # It checks a token of its own.
    "* /sign-in": ANYONE,
    "GET /sign-in/link/{key}": ANYONE,
    "GET /sign-in/sso": ANYONE,
    "GET /sign-in/sso/callback": ANYONE,
    "* /welcome/{key}": ANYONE,
    "POST /sign-out": ANYONE,
    "POST /hooks/{source_id}": ANYONE,
    "GET /": USERS,
    "* /account*": USERS,
    "GET /queue/counts": USERS,
    "GET /insights*": USERS,
    "POST /cases/*/reopen": ADMINS,
    "POST /cases/*/hand-back": ADMINS,
    "POST /cases/*/lift-hold": ADMINS,
    "* /queue*": REVIEWERS,
    "* /cases/*": REVIEWERS,
    "* /follow-ups*": REVIEWERS,
    "* /preferences": REVIEWERS,
    "* /try": REVIEWERS,
    "* /log*": AUDITORS,
    "* /batches*": ADMINS,
    "* /admin/*": ADMINS,
    "GET /api/v1/stats": USERS,
    "POST /api/v1/posts": ADMINS | {"source"},
    "GET /api/v1/posts/{case}": REVIEWERS | {"source"},
    "DELETE /api/v1/posts/{case}": ADMINS,
    "POST /api/v1/posts/{case}/reopen": ADMINS,
    "* /api/v1/posts*": REVIEWERS,
    "POST /api/v1/queue/*": REVIEWERS,
    "GET /api/v1/follow-ups": REVIEWERS,
    "* /api/v1/batches*": ADMINS,
    "GET /api/v1/audit/*": AUDITORS,
    "* /api/v1/privacy/*": ADMINS,
}
# FastAPI serves these without dependencies. They contain no data of the installation.
STATIC_PATHS = {"/static", "/api/v1/openapi.json"}


@pytest.fixture
def client(app):
    return TestClient(app, follow_redirects=False)


def iter_routes(app):
    """Yield ("METHOD /path", access declarations) for each route."""
    for route in iter_route_contexts(app.routes):
        if route.path not in STATIC_PATHS:
            calls = iter_dependencies(route.dependant) if hasattr(route, "dependant") else ()
            declared = {call for call in calls if call is allow_anonymous or isinstance(call, PermissionChecker)}
            yield from ((f"{method} {route.path}", declared) for method in route.methods or ["ANY"])


def list_misdeclared_routes(app):
    return [route for route, declared in iter_routes(app) if len(declared) != 1]


def get_allowed_callers(route):
    allowed = next((callers for pattern, callers in ALLOWED_CALLERS.items() if fnmatchcase(route, pattern)), None)
    assert allowed, f"No pattern in ALLOWED_CALLERS matches {route}"
    return allowed


def list_protected_routes(app):
    return [route for route, _ in iter_routes(app) if get_allowed_callers(route) != ANYONE]


def build_request_line(route):
    """Return [method, path] with nonexistent ids, so that an authorized request changes nothing."""
    return re.sub(r"\{.*?\}", "987654", route).split()


def build_auth_headers(caller):
    """Return both a cookie and a token, so that the headers work for pages and the API."""
    if caller in ("anonymous", "source"):
        return build_bearer_header(create_source_token("forum")) if caller == "source" else {}
    actor = make_user(caller)
    cookies, csrf = create_browser_session(actor)
    cookie = "; ".join(f"{name}={value}" for name, value in cookies.items())
    return {"Cookie": cookie, "X-CSRF-Token": csrf, **build_bearer_header(create_user_token(actor))}


def classify_response(response):
    if response.status_code == 401 or response.headers.get("location", "").startswith("/sign-in"):
        return "unauthenticated"
    return "forbidden" if response.status_code == 403 else "failed" if response.status_code >= 500 else "authorized"


def test_each_route_declares_and_enforces_one_permission(app, client):
    assert list_misdeclared_routes(app) == []
    for route, declared in iter_routes(app):
        assert (declared == {allow_anonymous}) == (get_allowed_callers(route) == ANYONE), route
    mismatches = []
    for caller in sorted(ANYONE):
        headers = build_auth_headers(caller)
        for route in list_protected_routes(app):
            is_unknown = caller == "anonymous" or (caller == "source" and " /api/" not in route)
            expected = (
                "authorized"
                if caller in get_allowed_callers(route)
                else "unauthenticated"
                if is_unknown
                else "forbidden"
            )
            if (actual := classify_response(client.request(*build_request_line(route), headers=headers))) != expected:
                mismatches.append(f"{route}: {caller} was {actual}, not {expected}")
    assert mismatches == []


def test_list_misdeclared_routes_finds_missing_and_duplicate_permissions():
    app = FastAPI(openapi_url=None)
    app.get("/open", dependencies=[PUBLIC_ACCESS])(lambda: None)
    app.get("/missing")(lambda: None)
    app.mount("/mounted", FastAPI())

    @app.post("/duplicate")
    def handle_request(admin: Admin, reviewer: Reviewer): ...

    assert list_misdeclared_routes(app) == ["GET /missing", "ANY /mounted", "POST /duplicate"]


@pytest.mark.parametrize("csrf", ["", "another page's"])
def test_each_form_route_requires_csrf_token(app, client, csrf):
    headers = build_auth_headers("admin") | {"X-CSRF-Token": csrf}
    forms = [route for route in list_protected_routes(app) if not route.startswith("GET ") and " /api/" not in route]
    assert {classify_response(client.request(*build_request_line(route), headers=headers)) for route in forms} == {
        "forbidden"
    }


@pytest.mark.parametrize("caller", ["anonymous", "moderator"])
def test_unauthorized_request_body_is_not_read(app, caller):
    headers = build_auth_headers(caller) | {"Content-Type": "multipart/form-data; boundary=x"}
    read_routes = []

    async def stream_upload(route):
        read_routes.append(route)
        yield b'--x\r\nContent-Disposition: form-data; name="file"; filename="posts.csv"\r\n\r\ntext\r\n--x--\r\n'

    async def send_all():
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://testserver") as client:
            for route in list_protected_routes(app):
                if route.startswith("POST ") and caller not in get_allowed_callers(route):
                    response = await client.request(
                        *build_request_line(route), headers=headers, content=stream_upload(route)
                    )
                    assert response.status_code in (401, 403), route

    with anyio.from_thread.start_blocking_portal() as portal:  # Playwright keeps an event loop on this thread.
        portal.call(send_all)
    assert read_routes == []
