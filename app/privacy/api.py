"""The privacy API. Author names are sent in request bodies, which proxies do not log."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from app.core.clock import get_utc_now
from app.core.db import begin_transaction
from app.policy.service import load_policy
from app.posts.authors import get_post_id_by_external_id
from app.privacy.erasure import ErasureResult
from app.privacy.retention import RetentionSettings, set_retention_periods
from app.privacy.schemas import AuthorErasureRequest, AuthorSelector, ErasureResponse, PostSelector, RetentionPeriods
from app.privacy.tasks.author_export import export_author
from app.privacy.tasks.erasure import erase_author_posts, erase_post_versions
from app.web.auth import Admin
from app.web.dependencies import DbSession, RowId
from app.web.downloads import build_download_response

router = APIRouter(tags=["Privacy"])


def _build_erasure_response(result: ErasureResult) -> ErasureResponse:
    return ErasureResponse(
        erased=result.post_count,
        uploads_discarded=result.discarded_draft_count,
        traces=result.residual_data,
        message=str(result),
    )


@router.delete("/posts/{case}", summary="Erase a post")
def erase_case(actor: Admin, case: RowId) -> ErasureResponse:
    """Permanently erases the post with all its versions. Answers 409 if it is on hold, or while a batch is read."""
    return _build_erasure_response(erase_post_versions(actor.name, case))


@router.post("/privacy/erase-post", summary="Erase a post by its source's id")
def erase_post(actor: Admin, post: PostSelector) -> ErasureResponse:
    with begin_transaction() as db:
        post_id = get_post_id_by_external_id(db, post.source, post.id)
    return erase_case(actor, post_id)


@router.post("/privacy/erase-author", summary="Erase everything from an author")
def erase_author(actor: Admin, erasure: AuthorErasureRequest) -> ErasureResponse:
    """Permanently erases the author's posts. Answers 409 if one is on hold, or while a batch is read."""
    result = erase_author_posts(actor.name, erasure.to_author(), allow_no_posts=erasure.allow_no_posts)
    return _build_erasure_response(result)


@router.post(
    "/privacy/export-author",
    operation_id="export_api_v1_privacy_export_author_post",
    summary="Export everything held on an author",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/json": {}}}},
)
def download_author_export(actor: Admin, selector: AuthorSelector) -> StreamingResponse:
    file_name = f"screener-author-{get_utc_now():%Y-%m-%d-%H%M%S}.json"
    return build_download_response(export_author(actor.name, selector.to_author()), file_name)


@router.get("/privacy/retention", summary="Read the retention periods")
def get_retention(_: Admin, db: DbSession) -> RetentionSettings:
    return load_policy(db, RetentionSettings)


@router.put("/privacy/retention", summary="Set the retention periods")
def set_retention(actor: Admin, db: DbSession, periods: RetentionPeriods) -> RetentionSettings:
    """Posts that are past their period are removed within an hour."""
    return set_retention_periods(db, actor.name, periods.cleared_days, periods.decided_days)
