"""The Sensitivity page, which previews and applies thresholds."""

from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Request, Response

from app.core.errors import AppError
from app.screenings.active_model import get_current_tuning
from app.tuning.pages.model import RESCREEN_HINT
from app.tuning.queries import is_previous_tuning_inactive
from app.tuning.sensitivity import MAX_PREVIEW_DECISIONS, PREVIEW_DAYS, preview_thresholds
from app.tuning.service import accept_shipped_model, set_thresholds
from app.tuning.thresholds import (
    MIN_THRESHOLD,
    THRESHOLD_TITLES,
    get_max_threshold,
    get_shipped_thresholds,
    parse_threshold_percentages,
)
from app.web.auth import Admin
from app.web.dependencies import DbSession
from app.web.templating import build_redirect, render_template

router = APIRouter(prefix="/sensitivity")

_PAGE_PATH = "/admin/sensitivity"


def _select_percentages(fields: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(fields[key]) for key in THRESHOLD_TITLES if key in fields}


async def _read_form_percentages(request: Request) -> dict[str, str]:
    return _select_percentages(await request.form())


FormPercentages = Annotated[dict[str, str], Depends(_read_form_percentages)]


@router.get("")
def show_sensitivity(request: Request, _: Admin, db: DbSession) -> Response:
    tuning, percentages, error_message = get_current_tuning(db), _select_percentages(request.query_params), None
    shipped = get_shipped_thresholds()
    current = shipped | tuning.thresholds
    try:
        requested = parse_threshold_percentages(percentages)
        preview = preview_thresholds(db, requested)
    except AppError as error:
        requested, preview, error_message = {}, preview_thresholds(db, {}), str(error)
    return render_template(
        request,
        "tuning/sensitivity.html",
        AppError.status if error_message else 200,
        tuning=tuning,
        titles=THRESHOLD_TITLES,
        current=current,
        shipped=shipped,
        changed={key: value for key, value in requested.items() if value != current[key]},
        percentages=percentages,
        min_threshold=MIN_THRESHOLD,
        get_max_threshold=get_max_threshold,
        preview=preview,
        preview_days=PREVIEW_DAYS,
        max_decision_count=MAX_PREVIEW_DECISIONS,
        is_previous_tuning_inactive=is_previous_tuning_inactive(db, tuning.base),
        error=error_message,
    )


@router.post("/preview")
def redirect_to_preview(_: Admin, percentages: FormPercentages) -> Response:
    """Preview and Apply submit the same form, so that Apply saves what the fields hold."""
    return build_redirect(f"{_PAGE_PATH}?{urlencode(percentages)}")


@router.post("/accept-shipped")
def accept_shipped_thresholds(actor: Admin, db: DbSession) -> Response:
    accept_shipped_model(db, actor.name)
    return build_redirect(_PAGE_PATH, "The new model runs with its shipped thresholds.")


@router.post("")
def apply_thresholds(
    actor: Admin, db: DbSession, expected_number: Annotated[int, Form(alias="seen")], percentages: FormPercentages
) -> Response:
    tuning = set_thresholds(db, actor.name, parse_threshold_percentages(percentages), expected_number)
    return build_redirect(_PAGE_PATH, f"Thresholds saved, as version {tuning.version}. {RESCREEN_HINT}")
