"""Middleware that sets security headers, and that adapts redirects for forms submitted by static/base.js."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ASYNC_FORM_HEADER = "X-Async-Form"
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class SecurityHeadersMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
                # Only static assets are cacheable. Their URLs contain a checksum of their content.
                is_asset = scope["path"].startswith("/static/") and message["status"] < 400
                headers["Cache-Control"] = "public, max-age=31536000" if is_asset else "no-store"
            await send(message)

        await self.app(scope, receive, send_with_headers)


class AsyncFormRedirectMiddleware:
    """Changes a 303 to a 200 with the same Location header, so that the script navigates there.

    fetch() would follow the redirect, and the destination would then be requested twice.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_without_redirect(message: Message) -> None:
            if message.get("status") == 303 and ASYNC_FORM_HEADER in Headers(scope=scope):
                message["status"] = 200
            await send(message)

        await self.app(scope, receive, send_without_redirect)
