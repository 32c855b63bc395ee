"""The lists of follow-ups and escalated cases, and the follow-up forms."""

from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from app.accounts.permissions import Permission
from app.core.clock import get_utc_now
from app.core.errors import ForbiddenError
from app.core.fields import BlankAsNone
from app.review.cases.excerpts import set_highlighted_excerpts
from app.review.cases.filters import CaseFilter, PositiveId
from app.review.enums import FollowUpOutcome
from app.review.follow_ups.queries import get_follow_up_page
from app.review.follow_ups.service import record_follow_up_outcome, set_follow_up_owner
from app.review.pages.navigation import OptionalFormText, redirect_to, render_review_page
from app.review.policy import Minutes
from app.review.queue.queries import get_queue_page
from app.web.auth import Reviewer
from app.web.dependencies import DbSession, RowId

router = APIRouter()


@router.get("/follow-ups")
def show_follow_ups(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    view: Literal["open", "mine", "done", "escalated"] = "open",
    after: PositiveId | None = None,
) -> Response:
    if view == "escalated":
        if not actor.can(Permission.SUPERVISE):
            raise ForbiddenError("Only an admin can list escalated cases.")
        case_filter = CaseFilter(status="any", escalated=True, avoided=True)
        queue_page = get_queue_page(db, actor, case_filter)
        return render_review_page(
            request, db, actor, "follow_ups/follow_ups", view=view, page=queue_page, case_filter=case_filter
        )
    owner_id = actor.id if view == "mine" else None
    page = get_follow_up_page(db, actor, is_closed=view == "done", owner_id=owner_id, after=after)
    set_highlighted_excerpts(db, [case_item for _, case_item in page.items])
    return render_review_page(request, db, actor, "follow_ups/follow_ups", view=view, page=page)


@router.post("/cases/{case_id}/follow-up")
def record_outcome(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    outcome: Annotated[FollowUpOutcome, Form()],
    note: OptionalFormText = None,
) -> Response:
    follow_up = record_follow_up_outcome(db, actor, case_id, outcome, note)
    if follow_up.closed_at is None:
        return redirect_to(request, "/follow-ups", f"No reply yet on case {case_id}. Its follow-up stays open.")
    return redirect_to(request, "/follow-ups", f"The outcome of case {case_id} is recorded.")


@router.post("/cases/{case_id}/assign")
def assign_follow_up(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    owner: Annotated[PositiveId, Form()],
    due_in_minutes: Annotated[BlankAsNone[Minutes], Form()] = None,
    note: OptionalFormText = None,
) -> Response:
    due_at = get_utc_now() + timedelta(minutes=due_in_minutes) if due_in_minutes else None
    set_follow_up_owner(db, actor, case_id, owner, due_at, note)
    return redirect_to(request, f"/cases/{case_id}", "The follow-up is updated.")
