"""An author's timeline. It is reached only from one of their posts: there is no list of authors."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.classifier.labels import SIGNAL_TITLES
from app.core.csv_export import iter_csv_chunks
from app.insights.schemas import FLAG_SIGNALS
from app.insights.timeline import HIGH_SCORE_THRESHOLD, MIN_COMPARISON_POSTS, TimelinePoint, get_author_timeline
from app.review.cases.excerpts import set_highlighted_excerpts
from app.review.cases.list_items import CaseListItem, list_case_items
from app.web.auth import Reviewer
from app.web.dependencies import DbSession, RowId
from app.web.downloads import build_download_response
from app.web.templating import render_template

router = APIRouter(prefix="/cases/{case_id}")

_PAGE_SIZE = 40
_CSV_HEADER = (
    *("Case", "Posted"),
    *(SIGNAL_TITLES[signal] for signal in FLAG_SIGNALS),
    *("Status", "Flag", "Decision", "Label"),
)


@router.get("/timeline")
def show_timeline(
    request: Request, db: DbSession, actor: Reviewer, case_id: RowId, page: Annotated[int, Query(ge=1, le=100)] = 1
) -> Response:
    timeline = get_author_timeline(db, actor, case_id)
    points_by_id = {point.id: point for point in reversed(timeline.points)}
    remaining_ids = list(points_by_id)[(page - 1) * _PAGE_SIZE :]
    items = list_case_items(db, remaining_ids[:_PAGE_SIZE])
    set_highlighted_excerpts(db, items)
    return render_template(
        request,
        "insights/timeline.html",
        timeline=timeline,
        points_by_id=points_by_id,
        items=items,
        page=page,
        has_older=len(remaining_ids) > _PAGE_SIZE,
        min_comparison_posts=MIN_COMPARISON_POSTS,
        high_score_threshold=HIGH_SCORE_THRESHOLD,
    )


@router.get("/timeline.csv")
def download_timeline(db: DbSession, actor: Reviewer, case_id: RowId) -> Response:
    """The file contains neither the author's name nor any post text."""
    points_by_id = {point.id: point for point in get_author_timeline(db, actor, case_id, "timeline_csv").points}
    rows = [_build_csv_row(points_by_id[item.id], item) for item in list_case_items(db, list(points_by_id))]
    return build_download_response(iter_csv_chunks(_CSV_HEADER, rows), f"timeline-from-case-{case_id}.csv")


def _build_csv_row(point: TimelinePoint, item: CaseListItem) -> list[object]:
    return [
        point.id,
        point.posted_at.isoformat(timespec="seconds"),
        *(round(point.scores[signal], 4) if signal in point.scores else None for signal in FLAG_SIGNALS),
        item.status,
        item.case and item.case.flag,
        item.decision and item.decision.action,
        item.decision and item.decision.label,
    ]
