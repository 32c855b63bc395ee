"""The case page, its explanation, manual flags and notes."""

from fastapi import APIRouter, Request, Response

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.errors import ConflictError
from app.explanations.service import request_explanation
from app.posts.queries import get_post
from app.review.case_page.view import build_case_view, build_evidence, get_displayed_screening
from app.review.cases.notes import add_note
from app.review.cases.queries import find_case
from app.review.cases.service import flag_manually
from app.review.claims.service import claim_case
from app.review.coverage import list_reviewers, list_unscreened_content_types
from app.review.decisions.undo import get_undo_target
from app.review.pages.navigation import CaseFilterQuery, OptionalFormText, redirect_to_case, render_review_page
from app.web.auth import Reviewer
from app.web.dependencies import DbSession, RowId
from app.web.templating import render_template

router = APIRouter()


@router.get("/cases/{case_id}")
def show_case(
    request: Request, db: DbSession, actor: Reviewer, case_id: RowId, case_filter: CaseFilterQuery
) -> Response:
    claim_case(db, actor, case_id)
    db.commit()  # Release SQLite's write lock before the page's queries.
    view = build_case_view(db, actor, case_id)
    if view.case and view.screening:
        request_explanation(db, view.screening, is_immediate=True)
    record_event(
        db,
        AuditEvent.CASE_VIEW,
        actor.name,
        case=case_id,
        flag=view.case.flag if view.case else None,
        batch=view.post.batch_id,
        details={"earlier_flags_shown": len(view.context.earlier_flags)},
    )
    db.commit()
    return render_review_page(
        request,
        db,
        actor,
        "case_page/case",
        view=view,
        evidence=build_evidence(db, view.post, view.screening),
        case_filter=case_filter,
        undo_target=get_undo_target(db, actor),
        reviewers=list_reviewers(db) if view.open_follow_up else [],
        unscreened_content_types=list_unscreened_content_types(db) if view.status == "cleared" else [],
    )


@router.get("/cases/{case_id}/explanation")
def show_explanation(request: Request, db: DbSession, actor: Reviewer, case_id: RowId, seen: str = "") -> Response:
    """Return 204 while the explanation is still at the stage `seen`."""
    post = get_post(db, case_id)
    evidence = build_evidence(db, post, get_displayed_screening(db, case_id, find_case(db, case_id)))
    if evidence.stage == seen:
        return Response(status_code=204)
    record_event(db, AuditEvent.CASE_VIEW, actor.name, case=case_id, action="explanation", batch=post.batch_id)
    return render_template(request, "review/case_page/evidence.html", evidence=evidence)


@router.post("/cases/{case_id}/explain")
def explain_post(
    request: Request, db: DbSession, actor: Reviewer, case_id: RowId, case_filter: CaseFilterQuery
) -> Response:
    screening = get_displayed_screening(db, get_post(db, case_id).id, find_case(db, case_id))
    if screening is None:
        raise ConflictError(f"Post {case_id} has not been screened yet. Try again in a moment.")
    request_explanation(db, screening, is_immediate=True)
    return redirect_to_case(request, case_id, case_filter)


@router.post("/cases/{case_id}/flag")
def flag_post(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    case_filter: CaseFilterQuery,
    label: OptionalFormText = None,
    note: OptionalFormText = None,
) -> Response:
    flag_manually(db, actor, case_id, label, note)
    notice = "The post is flagged. Decide it now, or leave it in the queue."
    return redirect_to_case(request, case_id, case_filter, notice)


@router.post("/cases/{case_id}/note")
def save_note(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    case_filter: CaseFilterQuery,
    note: OptionalFormText = None,
) -> Response:
    add_note(db, actor, case_id, note or "")
    return redirect_to_case(request, case_id, case_filter, "Note saved.")
