"""The dashboard, and each of its figures as CSV. It shows counts only, so every role may see it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.core.csv_export import iter_csv_chunks
from app.core.durations import format_duration
from app.core.errors import NotFoundError
from app.insights.dashboard import build_dashboard
from app.insights.drift import EARLIER_DAYS, RECENT_DAYS
from app.insights.schemas import format_precise_percent
from app.web.auth import StatsViewer
from app.web.dependencies import DbSession
from app.web.downloads import build_download_response
from app.web.templating import render_template

router = APIRouter(prefix="/insights")

DEFAULT_DAYS = 30
PERIOD_TITLES = {7: "7 days", DEFAULT_DAYS: "30 days", 90: "90 days", 365: "Year"}
DayCount = Annotated[int, Query(ge=1, le=max(PERIOD_TITLES))]


@router.get("")
def show_dashboard(request: Request, db: DbSession, actor: StatsViewer, days: DayCount = DEFAULT_DAYS) -> Response:
    return render_template(
        request,
        "insights/dashboard.html",
        dashboard=build_dashboard(db, actor, days),
        selected_days=days,
        period_titles=PERIOD_TITLES,
        recent_days=RECENT_DAYS,
        earlier_days=EARLIER_DAYS,
        format_percent=format_precise_percent,
        format_duration=format_duration,
    )


@router.get("/{name}.csv")
def download_figure(db: DbSession, actor: StatsViewer, name: str, days: DayCount = DEFAULT_DAYS) -> Response:
    dashboard = build_dashboard(db, actor, days)
    if name not in dashboard.figures:
        raise NotFoundError(f"The dashboard has no figure named {name}.")
    figure = dashboard.figures[name]
    header = [f"{column.title} (seconds)" if column.kind == "seconds" else column.title for column in figure.columns]
    rows = ([round(cell, 6) if isinstance(cell, float) else cell for cell in row] for row in figure.rows)
    return build_download_response(
        iter_csv_chunks(header, rows), f"{name}-{dashboard.first_day}-to-{dashboard.last_day}.csv"
    )
