"""The queue page, and the counts in the header of every page."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.core.errors import AppError
from app.core.heartbeats import list_running_workers
from app.posts.models import ScreeningJob
from app.review.cases.excerpts import set_highlighted_excerpts
from app.review.coverage import list_unscreened_content_types
from app.review.decisions.undo import get_undo_target
from app.review.pages.navigation import CaseFilterQuery, redirect_to_next_case, render_review_page
from app.review.queue.counts import get_queue_counts
from app.review.queue.queries import get_queue_page
from app.web.auth import Reviewer, StatsViewer
from app.web.dependencies import DbSession
from app.web.templating import render_template

router = APIRouter()


@router.get("/queue")
def show_queue(request: Request, db: DbSession, actor: Reviewer, case_filter: CaseFilterQuery) -> Response:
    try:
        page, error_message = get_queue_page(db, actor, case_filter), None
        set_highlighted_excerpts(db, page.rows)
    except AppError as error:
        page, error_message = None, str(error)
    return render_review_page(
        request,
        db,
        actor,
        "queue/queue",
        AppError.status if error_message else 200,
        case_filter=case_filter,
        page=page,
        error_message=error_message,
        undo_target=get_undo_target(db, actor),
        is_screening_stalled=_is_screening_stalled(db),
        unscreened_content_types=list_unscreened_content_types(db),
    )


@router.get("/queue/next")
def open_next_case(request: Request, db: DbSession, actor: Reviewer, case_filter: CaseFilterQuery) -> Response:
    return redirect_to_next_case(request, db, actor, case_filter)


@router.get("/queue/counts")
def show_counts(request: Request, db: DbSession, actor: StatsViewer) -> Response:
    return render_template(request, "review/queue/counts.html", live_counts=get_queue_counts(db, actor))


def _is_screening_stalled(db: Session) -> bool:
    return bool(db.scalar(select(exists(ScreeningJob.post_id)))) and not list_running_workers(db)
