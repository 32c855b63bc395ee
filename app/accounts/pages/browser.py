"""Cookies, redirects and form rendering that the account pages share."""

import re
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Form, Request, Response
from pydantic import AfterValidator
from sqlalchemy.orm import Session

from app.accounts.authentication import compute_device_token
from app.accounts.models import User
from app.accounts.passwords import MIN_PASSWORD_LENGTH
from app.accounts.permissions import Permission
from app.accounts.secrets import generate_secret
from app.accounts.sessions import ActiveSession, resume_session, start_session
from app.accounts.sso import is_password_sign_in_enabled, is_sso_enabled
from app.core.errors import AppError, RateLimitError, UnauthenticatedError
from app.core.fields import CleanText
from app.core.settings import get_settings
from app.privacy.retention import is_retention_configured
from app.web.auth import SESSION_COOKIE, check_csrf, get_session_key
from app.web.templating import build_redirect, render_template

VISITOR_COOKIE = "screener_visitor"  # The CSRF token for forms that have no session yet.
DEVICE_COOKIE = "screener_known"
_MAX_DEVICE_TOKENS = 10  # Several users may share a browser.
_DEVICE_COOKIE_MAX_AGE = 365 * 86400


def sanitize_local_path(path: str) -> str:
    """Return `path` if it is on this site, otherwise `/`. Browsers drop tabs and read `/\\host` as `//host`."""
    return path if re.fullmatch(r"/(?!/|sign-)[!-\[\]-~]{0,2000}", path) else "/"


LocalPath = Annotated[str, AfterValidator(sanitize_local_path)]
FormText = Annotated[CleanText, Form()]


def get_client_address(request: Request) -> str:
    return request.client.host if request.client else "unknown"


def build_absolute_url(request: Request, path: str) -> str:
    return str(get_settings().public_url or request.base_url).rstrip("/") + path


def set_cookie(request: Request, response: Response, name: str, value: str, max_age: int | None = None) -> None:
    # X-Forwarded-Proto is accepted from any client, because a false value only breaks the sender's own cookie.
    schemes = (build_absolute_url(request, ""), request.url.scheme, request.headers.get("X-Forwarded-Proto", ""))
    secure = any(scheme.lower().startswith("https") for scheme in (*schemes, request.headers.get("Origin", "")))
    response.set_cookie(name, value, max_age=max_age, httponly=True, samesite="lax", secure=secure)


def find_active_session(request: Request, db: Session) -> ActiveSession | None:
    try:
        return resume_session(db, get_session_key(request))
    except UnauthenticatedError:
        return None


def render_form(request: Request, template: str, error: AppError | None, **context: Any) -> Response:
    """Render a page with a form. If `error` is given, show its message and use its status code."""
    context |= {
        "error": error and str(error),
        "is_password_enabled": is_password_sign_in_enabled(),
        "is_sso_enabled": is_sso_enabled(),
        "min_password_length": MIN_PASSWORD_LENGTH,
    }
    response = render_template(request, template, error.status if error else 200, **context)
    if isinstance(error, RateLimitError):
        response.headers["Retry-After"] = str(error.retry_after)
    return response


def render_visitor_form(request: Request, template: str, error: AppError | None, **context: Any) -> Response:
    csrf = request.cookies.get(VISITOR_COOKIE, "")
    request.state.csrf = csrf if csrf.isascii() and csrf.isalnum() else generate_secret()
    response = render_form(request, template, error, **context)
    set_cookie(request, response, VISITOR_COOKIE, request.state.csrf)
    return response


async def _check_visitor_csrf(request: Request) -> None:
    await check_csrf(request, request.cookies.get(VISITOR_COOKIE, ""))


VISITOR_CSRF = Depends(_check_visitor_csrf)


def get_device_tokens(cookies: Mapping[str, str]) -> list[str]:
    return re.findall(r"[0-9a-f]{32}", cookies.get(DEVICE_COOKIE, ""))


def set_device_cookie(request: Request, response: Response, password_hash: str | None) -> None:
    if password_hash:
        tokens = list(dict.fromkeys([compute_device_token(password_hash), *get_device_tokens(request.cookies)]))
        set_cookie(request, response, DEVICE_COOKIE, ".".join(tokens[:_MAX_DEVICE_TOKENS]), _DEVICE_COOKIE_MAX_AGE)


def get_landing_url(db: Session, user: User, next_url: str) -> str:
    """Return `next_url`, or the retention prompt if it is unanswered and an admin is not resuming earlier work."""
    is_returning = next_url != "/" and user.signed_in_at is not None
    if user.as_actor().can(Permission.ADMINISTER) and not is_returning and not is_retention_configured(db):
        return f"/admin/privacy/first?{urlencode({'next': next_url})}"
    return next_url


def sign_in_and_redirect(request: Request, db: Session, user: User, method: str, destination: str) -> Response:
    session = start_session(db, user.as_actor(), method, get_client_address(request), get_session_key(request))
    response = build_redirect(destination)
    set_cookie(request, response, SESSION_COOKIE, session.key)
    return response
