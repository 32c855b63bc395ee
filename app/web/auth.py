"""Authentication and authorization. Each route declares a permission: an alias below, or `PUBLIC_ACCESS`."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.models import Dependant
from fastapi.openapi.models import HTTPBearer
from fastapi.routing import APIRoute
from fastapi.security.base import SecurityBase
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.accounts.permissions import ROLE_PERMISSIONS, Actor, Permission, SourceActor
from app.accounts.rate_limit import enforce_api_rate_limit
from app.accounts.secrets import compare_secrets
from app.accounts.sessions import resume_session
from app.accounts.tokens import authenticate_token
from app.core.db import begin_transaction
from app.core.errors import ForbiddenError, UnauthenticatedError

SESSION_COOKIE = "screener_session"


class PermissionChecker(SecurityBase):
    """Requires `permission`. API routes accept only a bearer token, and pages accept only a session cookie."""

    model = HTTPBearer(description="An admin makes tokens under Admin, API tokens, or with `screener token create`.")
    scheme_name = "token"

    def __init__(self, permission: Permission) -> None:
        self.permission = permission

    async def __call__(self, request: Request) -> Actor | SourceActor:
        actor = await self.authorize_request(request)
        if not _is_api_request(request) and request.method not in ("GET", "HEAD"):
            await check_csrf(request, request.state.csrf)
        return actor

    async def authorize_request(self, request: Request) -> Actor | SourceActor:
        """Return the caller, or raise an AppError. This does not read the request body."""
        if hasattr(request.state, "auth_error"):
            raise request.state.auth_error
        if not hasattr(request.state, "actor"):
            await run_in_threadpool(_authenticate_token if _is_api_request(request) else _authenticate_session, request)
        actor: Actor | SourceActor = request.state.actor
        if actor.can(self.permission):
            return actor
        if isinstance(actor, SourceActor):
            raise ForbiddenError("A source's token can only submit posts and read their verdicts.")
        roles = " and ".join(f"{role}s" for role, granted in ROLE_PERMISSIONS.items() if self.permission in granted)
        raise ForbiddenError(f"This is for {roles}. Your role is {actor.role}.")


class EarlyAuthMiddleware:
    """Authorizes a request before its body is read, so that an anonymous client cannot fill the disk with uploads.

    FastAPI reads the body before it runs dependencies. If authorization fails, this passes it an empty body, and
    PermissionChecker then raises the stored error.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_checked = False

        async def receive_if_authorized() -> Message:
            nonlocal is_checked
            if not is_checked:
                is_checked = True
                if not await _is_authorized(scope):
                    return {"type": "http.request", "body": b"", "more_body": False}
            return await receive()

        await self.app(scope, receive_if_authorized if scope["type"] == "http" else receive, send)


async def _is_authorized(scope: Scope) -> bool:
    route, request = scope.get("route"), Request(scope)
    try:
        for call in iter_dependencies(route.dependant) if isinstance(route, APIRoute) else ():
            if isinstance(call, PermissionChecker):
                await call.authorize_request(request)
    except Exception as error:  # If it were raised here, FastAPI would report a malformed body.
        request.state.auth_error = error
        return False
    return True


def iter_dependencies(dependant: Dependant) -> Iterator[object]:
    for dependency in dependant.dependencies:
        yield dependency.call
        yield from iter_dependencies(dependency)


def _is_api_request(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/api/"))


def _authenticate_token(request: Request) -> None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (token := token.strip()):
        raise UnauthenticatedError("Send an API token in the header `Authorization: Bearer TOKEN`.")
    with begin_transaction() as db:
        actor = authenticate_token(db, token)
    enforce_api_rate_limit(token)
    request.state.actor, request.state.csrf = actor, ""


def _authenticate_session(request: Request) -> None:
    is_poll = "X-Background" in request.headers
    with begin_transaction() as db:
        session = resume_session(db, get_session_key(request), is_activity=not is_poll)
    # The CSRF token ends with the role that the page was rendered for, so that a poll detects a role change.
    request.state.actor, request.state.csrf = session.actor, f"{session.csrf}_{session.actor.role}"
    rendered_role = request.headers.get("X-CSRF-Token", "").partition("_")[2]
    if is_poll and rendered_role and rendered_role != session.actor.role:
        raise ForbiddenError("Your role has changed.")


def get_session_key(request: Request) -> str:
    return request.cookies.get(SESSION_COOKIE, "")


async def check_csrf(request: Request, expected: str) -> None:
    actual = request.headers.get("X-CSRF-Token") or (await request.form()).get("csrf")
    is_cross_origin = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    secret = expected.partition("_")[0]
    if is_cross_origin or not (
        secret and isinstance(actual, str) and compare_secrets(actual.partition("_")[0], secret)
    ):
        raise ForbiddenError("This form is out of date, or came from another site. Reload the page and try again.")


async def allow_anonymous() -> None:
    """Mark a route as intentionally public."""


def require_permission(permission: Permission) -> Any:
    return Depends(PermissionChecker(permission))


PUBLIC_ACCESS = Depends(allow_anonymous)
CurrentUser = Annotated[Actor, require_permission(Permission.OWN_ACCOUNT)]
StatsViewer = Annotated[Actor, require_permission(Permission.VIEW_STATS)]
Reviewer = Annotated[Actor, require_permission(Permission.REVIEW)]
Supervisor = Annotated[Actor, require_permission(Permission.SUPERVISE)]
BatchManager = Annotated[Actor, require_permission(Permission.MANAGE_BATCHES)]
Auditor = Annotated[Actor, require_permission(Permission.AUDIT)]
Admin = Annotated[Actor, require_permission(Permission.ADMINISTER)]
Submitter = Annotated[Actor | SourceActor, require_permission(Permission.SUBMIT)]
