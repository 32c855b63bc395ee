"""The web application factory."""

from importlib.metadata import version

import anyio
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from app.core.db import POOL_SIZE
from app.core.resources import STATIC_DIRECTORY
from app.operations.metrics import ResponseTimeMiddleware
from app.routes import include_routers
from app.web.auth import EarlyAuthMiddleware
from app.web.errors import PayloadTooLargeMiddleware, register_error_handlers
from app.web.middleware import AsyncFormRedirectMiddleware, SecurityHeadersMiddleware

MAX_BODY_BYTES = 1_000_000  # Routes that accept posts or files set a higher limit.


def create_app() -> FastAPI:
    app = FastAPI(
        title="Social Media Screener",
        version=version("social-media-screener"),
        openapi_url="/api/v1/openapi.json",
        docs_url=None,  # FastAPI's page uses a CDN and an inline script. web/pages.py serves /docs instead.
        redoc_url=None,
        # Traces would carry request bodies, and so post text.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.transactions = anyio.Semaphore(POOL_SIZE - 4)
    app.add_middleware(EarlyAuthMiddleware)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(PayloadTooLargeMiddleware)
    app.add_middleware(AsyncFormRedirectMiddleware)
    app.add_middleware(SecurityHeadersMiddleware)
    app.add_middleware(ResponseTimeMiddleware)
    register_error_handlers(app)
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    include_routers(app)
    return app
