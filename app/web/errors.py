"""Error responses: JSON for the API, a fragment for a form that a script submitted, and otherwise a page."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from pathlib import PurePosixPath
from urllib.parse import quote, urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.accounts.sessions import SessionExpiredError
from app.core.errors import AppError, ForbiddenError, RateLimitError, TooLargeError, UnauthenticatedError
from app.core.text import clean_text
from app.web.middleware import ASYNC_FORM_HEADER, SECURITY_HEADERS
from app.web.templating import build_redirect, is_htmx_request, render_template
from app.web.validation_messages import format_api_validation_errors, format_validation_errors

PAYLOAD_TOO_LARGE_MESSAGE = (
    "The request is too large. The limits are 1 GB for a file, 128 MB for a call with posts, and otherwise 1 MB."
)

log = logging.getLogger(__name__)


class ErrorDetail(BaseModel):
    code: str
    message: str


class ErrorResponse(BaseModel):
    error: ErrorDetail


def _expects_json(request: Request) -> bool:
    return request.url.path.startswith(("/api/", "/hooks/", "/readyz", "/metrics"))


def _is_page_navigation(request: Request) -> bool:
    return request.method == "GET" and not _expects_json(request) and not is_htmx_request(request)


def _build_error_response(
    request: Request, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    message = clean_text(message)
    response: Response
    if _expects_json(request):
        response = JSONResponse({"error": {"code": code, "message": message}}, status)
    elif is_htmx_request(request) or ASYNC_FORM_HEADER in request.headers:
        # The script inserts this fragment into the current page, which keeps its input.
        response = render_template(request, "error_notice.html", status, message=message, code=code)
        response.headers.update({"HX-Retarget": "#notices", "HX-Reswap": "innerHTML", "HX-Push-Url": "false"})
    else:
        title = "That did not work" if status == AppError.status else HTTPStatus(status).phrase.capitalize()
        response = render_template(request, "error.html", status, title=title, message=message, code=code)
    response.headers.update(headers or {})
    return response


class PayloadTooLargeMiddleware:
    """Replaces the plain-text 413 of Starlette's body limit, which bypasses the exception handlers."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_replaced = False

        async def send_or_replace(message: Message) -> None:
            nonlocal is_replaced
            status, code = TooLargeError.status, TooLargeError.code
            if message.get("status") == status and b"text/plain" in dict(message["headers"])[b"content-type"]:
                is_replaced = True
                response = _build_error_response(Request(scope), status, code, PAYLOAD_TOO_LARGE_MESSAGE)
                await response(scope, receive, send)
            elif not is_replaced:
                await send(message)

        await self.app(scope, receive, send_or_replace)


def _handle_app_error(request: Request, error: AppError) -> Response:
    headers = {"Retry-After": str(error.retry_after)} if isinstance(error, RateLimitError) else {}
    if isinstance(error, UnauthenticatedError):
        if _expects_json(request):
            headers["WWW-Authenticate"] = "Bearer"
        elif _is_page_navigation(request):
            next_url = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            return build_redirect("/sign-in" if next_url == "/" else f"/sign-in?{urlencode({'next': next_url})}")
    is_denied = isinstance(error, UnauthenticatedError | ForbiddenError) and not isinstance(error, SessionExpiredError)
    if is_denied and "X-Background" in request.headers:
        headers["HX-Refresh"] = "true"  # An open page reloads at its next poll, and so stops showing posts.
    return _build_error_response(request, error.status, error.code, str(error), headers)


def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    format_errors = format_api_validation_errors if _expects_json(request) else format_validation_errors
    return _build_error_response(request, AppError.status, AppError.code, format_errors(error.errors()))


def _find_parent_page(request: Request) -> str:
    """Return the longest prefix of the request's path that has a GET route."""
    for parent in PurePosixPath(request.scope["path"]).parents:
        scope = {**request.scope, "path": str(parent)}
        if any(route.matches(scope)[0] == Match.FULL for route in request.app.routes):
            return quote(str(parent))
    return "/"


def _handle_http_exception(request: Request, error: HTTPException) -> Response:
    if isinstance(error.__cause__, RecursionError):
        message = "The JSON is nested hundreds of levels deep."
        return _build_error_response(request, AppError.status, AppError.code, message)
    if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED and _is_page_navigation(request):
        return build_redirect(_find_parent_page(request))  # Back and Reload request a form's action URL with GET.
    code = HTTPStatus(error.status_code).name.lower()
    return _build_error_response(request, error.status_code, code, error.detail, error.headers)


def _handle_database_error(request: Request, error: OperationalError) -> Response:
    log.error("The database failed during a request", exc_info=error)
    message = "The database is busy, full or unreachable. Try again in a moment."
    return _build_error_response(request, 503, "unavailable", message, {"Retry-After": "5"})


def _handle_unexpected_error(request: Request, error: Exception) -> Response:
    # This handler runs outside all middleware. Starlette then re-raises the error, and uvicorn logs it and closes
    # the connection, so the client must not reuse that connection.
    headers = SECURITY_HEADERS | {"Cache-Control": "no-store", "Connection": "close"}
    return _build_error_response(request, 500, "server_error", "Something went wrong on the server.", headers)


def register_error_handlers(app: FastAPI) -> None:
    app.exception_handler(AppError)(_handle_app_error)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.exception_handler(HTTPException)(_handle_http_exception)
    app.exception_handler(OperationalError)(_handle_database_error)
    app.exception_handler(Exception)(_handle_unexpected_error)
