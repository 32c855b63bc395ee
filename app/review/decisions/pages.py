"""Form handlers for decisions, bulk decisions, undo, escalation, holds and second reviews."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import AwareDatetime

from app.accounts.permissions import Permission, Role
from app.policy.service import load_policy, save_policy
from app.review.cases.excerpts import set_highlighted_excerpts
from app.review.cases.filters import PositiveId
from app.review.cases.queries import get_case_for_update
from app.review.claims.service import claim_second_review, record_skip
from app.review.coverage import list_reviewers
from app.review.decisions.bulk import count_matching_cases
from app.review.decisions.escalation import cancel_escalation, clear_case_hold, record_escalation, set_case_hold
from app.review.decisions.schemas import BulkResult, DecisionInput
from app.review.decisions.second_review import list_pending_second_reviews, record_second_review_waiver
from app.review.decisions.service import DuplicateDecisionError, record_decision
from app.review.decisions.tasks import decide_matching_cases, decide_selected_cases, undo_last_action
from app.review.decisions.undo import reopen_decided_case
from app.review.enums import CaseStatus, DecisionAction
from app.review.follow_ups.protocols import FOLLOW_UP_FLAGS
from app.review.models import Decision
from app.review.pages.navigation import (
    CaseFilterQuery,
    FormId,
    OptionalFormText,
    build_filtered_url,
    redirect_to,
    redirect_to_case,
    redirect_to_next_case,
    render_review_page,
)
from app.review.policy import SecondReviewSettings
from app.review.queue.queries import QUEUE_PAGE_SIZE, get_queue_page
from app.web.auth import Admin, Reviewer, Supervisor
from app.web.dependencies import DbSession, RowId
from app.web.templating import format_count

router = APIRouter()

PREVIEW_SIZE = 10
MAX_LISTED_SECOND_REVIEWS = 50


@router.post("/cases/{case_id}/decide/{action}")
def decide_case(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    action: DecisionAction,
    case_filter: CaseFilterQuery,
    round: FormId,
    label: OptionalFormText = None,
    note: OptionalFormText = None,
) -> Response:
    try:
        decision = record_decision(db, actor, case_id, DecisionInput(action, label, note), round)
    except DuplicateDecisionError:
        notice: str | None = f"You had already decided case {case_id}. That decision stands."
    else:
        notice = _describe_second_review(decision) if decision.first_label else None
    return redirect_to_next_case(request, db, actor, case_filter, notice)


@router.post("/cases/{case_id}/escalate")
def escalate_case(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    case_filter: CaseFilterQuery,
    note: OptionalFormText = None,
) -> Response:
    record_escalation(db, actor, case_id, note)
    notice = f"Case {case_id} is escalated to the admins."
    if get_case_for_update(db, case_id).status != CaseStatus.OPEN:
        return redirect_to_case(request, case_id, case_filter, notice)
    if actor.can(Permission.SUPERVISE):
        record_skip(db, actor, case_id)  # Otherwise it would be this admin's next case.
    return redirect_to_next_case(request, db, actor, case_filter, notice)


@router.post("/queue/undo")
def undo_action(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_filter: CaseFilterQuery,
    decision: Annotated[PositiveId | None, Form()] = None,
    escalated_case: Annotated[PositiveId | None, Form()] = None,
) -> Response:
    result = undo_last_action(db, actor, decision_id=decision, escalated_case_id=escalated_case)
    if result.case_id is None:
        notice = f"Undone: {format_count(result.reopened_count, 'case')} back in the queue."
        return redirect_to(request, build_filtered_url("/queue", case_filter), notice)
    if result.kind == "escalation":
        notice = f"Your escalation of case {result.case_id} is undone."
    else:
        notice = f"Your decision is undone, and case {result.case_id} is open again."
    return redirect_to_case(request, result.case_id, case_filter, notice)


@router.post("/cases/{case_id}/reopen")
def reopen_case(
    request: Request,
    db: DbSession,
    actor: Supervisor,
    case_id: RowId,
    case_filter: CaseFilterQuery,
    round: FormId,
    note: OptionalFormText = None,
) -> Response:
    reopen_decided_case(db, actor, case_id, note, round)
    return redirect_to_case(request, case_id, case_filter, "The case is open again.")


@router.post("/cases/{case_id}/hand-back")
def end_escalation(
    request: Request,
    db: DbSession,
    actor: Supervisor,
    case_id: RowId,
    case_filter: CaseFilterQuery,
    note: OptionalFormText = None,
) -> Response:
    cancel_escalation(db, actor, case_id, note)
    return redirect_to(request, "/follow-ups?view=escalated", f"Case {case_id} is no longer escalated.")


@router.post("/cases/{case_id}/hold")
def set_hold(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    case_filter: CaseFilterQuery,
    note: OptionalFormText = None,
) -> Response:
    set_case_hold(db, actor, case_id, note)
    return redirect_to_case(
        request, case_id, case_filter, "The case is on hold: it is kept until an admin lifts the hold."
    )


@router.post("/cases/{case_id}/lift-hold")
def clear_hold(
    request: Request,
    db: DbSession,
    actor: Supervisor,
    case_id: RowId,
    case_filter: CaseFilterQuery,
    note: OptionalFormText = None,
) -> Response:
    clear_case_hold(db, actor, case_id, note)
    return redirect_to_case(request, case_id, case_filter, "The hold is lifted.")


@router.post("/queue/selection/{action}")
def decide_selection(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    action: DecisionAction,
    case_filter: CaseFilterQuery,
    cases: Annotated[list[PositiveId], Form(min_length=1, max_length=QUEUE_PAGE_SIZE)],
    label: OptionalFormText = None,
    note: OptionalFormText = None,
) -> Response:
    result = decide_selected_cases(db, actor, cases, DecisionInput(action, label, note))
    return redirect_to(request, build_filtered_url("/queue", case_filter), _describe_bulk_result(result))


@router.get("/queue/matching")
def preview_matches(request: Request, db: DbSession, actor: Reviewer, case_filter: CaseFilterQuery) -> Response:
    case_filter = case_filter.model_copy(update={"status": "open", "after": None})
    page = get_queue_page(db, actor, case_filter, PREVIEW_SIZE)
    set_highlighted_excerpts(db, page.rows)
    counts = count_matching_cases(db, actor, case_filter)
    return render_review_page(
        request, db, actor, "decisions/matching", case_filter=case_filter, page=page, counts=counts
    )


@router.post("/queue/matching/{action}")
def decide_matches(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    action: DecisionAction,
    case_filter: CaseFilterQuery,
    as_of: Annotated[AwareDatetime, Form()],
    label: OptionalFormText = None,
    note: OptionalFormText = None,
) -> Response:
    result = decide_matching_cases(db, actor, case_filter, as_of, DecisionInput(action, label, note))
    return redirect_to(
        request, build_filtered_url("/queue", case_filter, similar=None, burst=None), _describe_bulk_result(result)
    )


@router.get("/queue/second-review")
def open_second_review(request: Request, db: DbSession, actor: Reviewer) -> Response:
    if case_id := claim_second_review(db, actor):
        return redirect_to(request, f"/cases/{case_id}")
    return redirect_to(request, "/queue", "No second review is free for you right now.")


@router.get("/admin/second-review")
def show_second_reviews(request: Request, db: DbSession, actor: Admin) -> Response:
    return render_review_page(
        request,
        db,
        actor,
        "decisions/second_review",
        settings=load_policy(db, SecondReviewSettings),
        moderator_count=sum(user.role == Role.MODERATOR for user in list_reviewers(db)),
        pending_reviews=list_pending_second_reviews(db, MAX_LISTED_SECOND_REVIEWS),
    )


@router.post("/admin/second-review")
def save_second_review_settings(
    request: Request,
    db: DbSession,
    actor: Admin,
    other_percent: Annotated[float, Form(ge=0, le=100)],
    urgent_dismissals: Annotated[bool, Form()] = False,
) -> Response:
    save_policy(db, actor.name, SecondReviewSettings(urgent_dismissals=urgent_dismissals, other_percent=other_percent))
    return redirect_to(request, "/admin/second-review", "Saved. It applies to decisions from now on.")


@router.post("/admin/second-review/{case_id}/waive")
def record_waiver(request: Request, db: DbSession, actor: Admin, case_id: RowId) -> Response:
    record_second_review_waiver(db, actor, case_id)
    notice = f"The decision on case {case_id} stands without a second review."
    return redirect_to(request, "/admin/second-review", notice)


def _describe_second_review(decision: Decision) -> str:
    if decision.label == decision.first_label:
        return f"Your second review of case {decision.case_id} agrees with the first decision."
    notice = f"Your second review of case {decision.case_id} differs from the first, so it goes to an admin."
    return f"{notice} Its follow-up is open meanwhile." if decision.label in FOLLOW_UP_FLAGS else notice


def _describe_bulk_result(result: BulkResult) -> str:
    notice = f"{format_count(result.decided_count, 'case')} decided."
    if not result.skipped_count:
        return notice
    return (
        f"{notice} {result.skipped_count:,} left alone: urgent, a possible suicide risk, with a colleague, "
        "already decided, or with no flag to confirm."
    )
