"""Template rendering, template filters, and redirects with a flash message."""

from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote, unquote
from zlib import crc32

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from app.accounts.permissions import Permission
from app.classifier import labels
from app.core.clock import get_utc_now
from app.core.durations import format_duration
from app.core.resources import STATIC_DIRECTORY, TEMPLATES_DIRECTORY

NOTICE_COOKIE = "screener_notice"


@cache
def get_asset_url(path: str) -> str:
    return f"/static/{path}?v={crc32((STATIC_DIRECTORY / path).read_bytes()):x}"


def format_time_element(timestamp: datetime) -> Markup:
    return Markup('<time datetime="{}">{:%d %b %Y, %H:%M} UTC</time>').format(
        timestamp.isoformat(timespec="seconds"), timestamp
    )


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage. A value below 1 is never rounded up to 100%."""
    return f"{min(fraction, 0.99) if fraction < 1 else fraction:.0%}"


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


template_environment = Environment(
    loader=FileSystemLoader(TEMPLATES_DIRECTORY),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
template_environment.globals.update(asset=get_asset_url, now=get_utc_now, Permission=Permission, labels=labels)
template_environment.filters.update(
    duration=format_duration,
    when=format_time_element,
    percent=format_percent,
    plural=format_count,
    number="{:,}".format,
)


def is_htmx_request(request: Request) -> bool:
    return "HX-Request" in request.headers


def render_template(request: Request, template: str, /, status: int = 200, **context: Any) -> HTMLResponse:
    notice = None if is_htmx_request(request) else request.cookies.get(NOTICE_COOKIE)
    common_context = {
        "request": request,
        "actor": getattr(request.state, "actor", None),
        "csrf": getattr(request.state, "csrf", ""),
        "notice": notice and unquote(notice),
    }
    response = HTMLResponse(template_environment.get_template(template).render(common_context | context), status)
    if notice:
        response.delete_cookie(NOTICE_COOKIE)
    return response


def build_redirect(url: str, notice: str | None = None) -> Response:
    """Redirect to `url`, which shows `notice` once. `notice` goes into a cookie, so it must contain no post text."""
    response = RedirectResponse(url, 303)
    if notice:
        response.set_cookie(NOTICE_COOKIE, quote(notice), max_age=30, httponly=True, samesite="lax")
    return response
