"""Every router that the web app serves."""

from typing import Any

from fastapi import FastAPI

import app.accounts.pages
import app.audit.api
import app.audit.pages
import app.batches.api
import app.batches.pages
import app.explanations.pages
import app.insights.pages
import app.notifications.pages
import app.operations.pages
import app.posts.api
import app.privacy.api
import app.privacy.pages
import app.review.api
import app.review.case_page.pages
import app.review.claims.pages
import app.review.decisions.pages
import app.review.follow_ups.pages
import app.review.pages.admin
import app.review.pages.preferences
import app.review.queue.pages
import app.sources.pages
import app.tuning.pages
import app.web.pages
from app.web.errors import ErrorResponse

PAGE_ROUTERS = (
    app.operations.pages.router,
    app.web.pages.router,
    app.batches.pages.router,
    app.sources.pages.router,
    app.review.queue.pages.router,
    app.review.case_page.pages.router,
    app.review.claims.pages.router,
    app.review.decisions.pages.router,
    app.review.follow_ups.pages.router,
    app.review.pages.preferences.router,
    app.review.pages.admin.router,
    app.audit.pages.router,
    app.accounts.pages.router,
    app.privacy.pages.router,
    app.notifications.pages.router,
    app.explanations.pages.router,
    app.tuning.pages.router,
    app.insights.pages.router,
)
API_ROUTERS = (
    app.posts.api.router,
    app.batches.api.router,
    app.review.api.router,
    app.audit.api.router,
    app.privacy.api.router,
)
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorResponse, "description": "Refused"}}


def include_routers(application: FastAPI) -> None:
    for router in PAGE_ROUTERS:
        application.include_router(router, include_in_schema=False)
    for router in API_ROUTERS:
        application.include_router(router, prefix="/api/v1", responses=ERROR_RESPONSES)
