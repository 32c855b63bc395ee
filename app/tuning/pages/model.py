"""The Model page: the version in use, refits and rescreens."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from app.batches.queries import list_batch_progress
from app.core.errors import AppError
from app.core.heartbeats import list_running_workers
from app.screenings.active_model import get_current_tuning
from app.tuning import queries, service
from app.tuning.comparison import COMPARISON_TITLES, ModelComparison
from app.tuning.models import Refit, Rescreen
from app.tuning.schemas import RescreenFilter
from app.tuning.tasks.training_data import export_training_file
from app.web.auth import Admin
from app.web.dependencies import DbSession, RowId
from app.web.downloads import build_download_response
from app.web.templating import build_redirect, format_count, render_template

router = APIRouter(prefix="/model")

RESCREEN_HINT = "New posts are screened with it from now on. To apply it to earlier posts, screen them again."
_PAGE_PATH = "/admin/model"


@router.get("")
def show_model(request: Request, _: Admin, db: DbSession) -> Response:
    return _render_model_page(request, db, RescreenFilter())


@router.post("/refits")
def start_refit(actor: Admin, db: DbSession, keeps_risk: Annotated[bool, Form()] = False) -> Response:
    service.create_refit(db, actor.name, keeps_risk=keeps_risk)
    return build_redirect(_PAGE_PATH)


@router.post("/refits/{refit_id}/cancel")
def cancel_refit(_: Admin, db: DbSession, refit_id: RowId) -> Response:
    service.cancel_run(db, Refit, refit_id)
    return build_redirect(_PAGE_PATH, "Refit cancelled.")


@router.post("/refits/{refit_id}/promote")
def promote_refit(actor: Admin, db: DbSession, refit_id: RowId) -> Response:
    service.promote_refit(db, actor.name, refit_id)
    return build_redirect(_PAGE_PATH, f"Refit {refit_id} promoted. {RESCREEN_HINT}")


@router.post("/roll-back")
def rollback_refit(
    actor: Admin,
    db: DbSession,
    expected_number: Annotated[int, Form(alias="seen")],
    to_shipped: Annotated[bool, Form()] = False,
) -> Response:
    tuning = service.rollback_refit(db, actor.name, to_shipped=to_shipped, expected_number=expected_number)
    return build_redirect(_PAGE_PATH, f"Rolled back to version {tuning.version}. {RESCREEN_HINT}")


@router.post("/training-file")
def download_training_file(actor: Admin) -> Response:
    return build_download_response(export_training_file(actor.name), "decisions.jsonl")


@router.post("/rescreens")
def start_rescreen(
    request: Request, actor: Admin, db: DbSession, filters: Annotated[RescreenFilter, Form()]
) -> Response:
    try:
        rescreen = service.create_rescreen(db, actor.name, filters)
    except AppError as error:
        return _render_model_page(request, db, filters, str(error))
    message = f"{format_count(rescreen.post_count, 'post')} will be screened again."
    return build_redirect(f"{_PAGE_PATH}#rescreen", message)


@router.post("/rescreens/{rescreen_id}/cancel")
def cancel_rescreen(actor: Admin, db: DbSession, rescreen_id: RowId) -> Response:
    service.cancel_rescreen(db, actor.name, rescreen_id)
    return build_redirect(f"{_PAGE_PATH}#rescreen", "Stopped. What was already screened again stays.")


def _render_model_page(request: Request, db: DbSession, filters: RescreenFilter, error: str | None = None) -> Response:
    tuning = get_current_tuning(db)
    refit = next(iter(queries.list_latest_runs(db, Refit)), None)
    active_refit = queries.get_refit(db, tuning.refit_id) if tuning.refit_id else None
    return render_template(
        request,
        "tuning/model.html",
        AppError.status if error else 200,
        tuning=tuning,
        active_refit=active_refit,
        is_trained_on_excluded_source=active_refit and queries.is_trained_on_excluded_source(db, active_refit),
        previous_refit_id=active_refit and queries.get_previous_refit_id(db, tuning),
        is_previous_tuning_inactive=queries.is_previous_tuning_inactive(db, tuning.base),
        history=queries.list_tuning_history(db),
        workers=list_running_workers(db),
        decision_count=queries.count_training_decisions(db, service.MAX_REFIT_DECISIONS),
        min_decision_count=service.MIN_REFIT_DECISIONS,
        refit=refit,
        comparison=refit and refit.comparison and ModelComparison.model_validate(refit.comparison),
        comparison_titles=COMPARISON_TITLES,
        blocked_reason=refit and queries.get_promotion_blocked_reason(db, refit),
        rescreens=queries.list_latest_runs(db, Rescreen),
        batches=[progress.batch for progress in list_batch_progress(db) if progress.screened_count],
        filters=filters,
        error=error,
    )
