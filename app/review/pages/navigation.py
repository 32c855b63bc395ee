"""Rendering and redirects for review pages. Every URL carries the queue filter, so it applies to the next case too."""

from typing import Annotated, Any

from fastapi import Form, Query, Request, Response
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.core.fields import BlankAsNone, CleanText
from app.review.cases.filters import CaseFilter, PositiveId
from app.review.claims.service import claim_next_case
from app.review.queue.counts import get_queue_counts
from app.web.templating import build_redirect, is_htmx_request, render_template

CaseFilterQuery = Annotated[CaseFilter, Query()]
OptionalFormText = Annotated[BlankAsNone[CleanText], Form()]
FormId = Annotated[PositiveId, Form()]


def build_filtered_url(path: str, case_filter: CaseFilter, **changes: object) -> str:
    return f"{path}?{query}" if (query := case_filter.to_query_string(**changes)) else path


def render_review_page(
    request: Request, db: Session, actor: Actor, template: str, status: int = 200, **context: Any
) -> Response:
    """Render `review/{template}.html`, with the queue counts of the header."""
    return render_template(
        request,
        f"review/{template}.html",
        status,
        live_counts=get_queue_counts(db, actor),
        filtered_url=build_filtered_url,
        **context,
    )


def redirect_to(request: Request, url: str, notice: str | None = None) -> Response:
    """Answer htmx with HX-Redirect. It would follow a 303 itself, and the page would then be requested twice."""
    response = build_redirect(url, notice)
    if is_htmx_request(request):
        response.status_code = 200
        response.headers["HX-Redirect"] = url
    return response


def redirect_to_case(request: Request, case_id: int, case_filter: CaseFilter, notice: str | None = None) -> Response:
    return redirect_to(request, build_filtered_url(f"/cases/{case_id}", case_filter), notice)


def redirect_to_next_case(
    request: Request, db: Session, actor: Actor, case_filter: CaseFilter, notice: str | None = None
) -> Response:
    """Claim the next case that matches `case_filter` and redirect to it, or to the queue if there is none."""
    if case_filter.status == "open":
        db.commit()  # Keep the preceding action if the claim fails, and release its locks first.
        if case_id := claim_next_case(db, actor, case_filter if case_filter.get_active_params() else None):
            return redirect_to_case(request, case_id, case_filter, notice)
        notice = f"{notice or ''} Nothing else here is free for you to review right now.".lstrip()
    return redirect_to(request, build_filtered_url("/queue", case_filter), notice)
