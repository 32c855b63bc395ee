"""The API for uploading files and following their progress."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response, UploadFile
from pydantic import BaseModel, Field

from app.batches.downloads import BatchDownloadFormat, export_batch_posts, export_row_issues
from app.batches.queries import BATCH_PAGE_SIZE, get_batch_progress, list_batch_progress
from app.batches.schemas import BatchProgress, PublicBatchState
from app.batches.service import cancel_batch, delete_batch, sanitize_file_name
from app.batches.tasks import submit_batch
from app.batches.uploads import MAX_UPLOAD_REQUEST_BYTES
from app.core.errors import AppError
from app.parsers import AmbiguousInputError, ParseOptions
from app.web.auth import BatchManager
from app.web.dependencies import BeforeId, DbSession, RowId
from app.web.downloads import FILE_RESPONSES, build_download_response

router = APIRouter(prefix="/batches", tags=["Batches"])


class BatchId(BaseModel):
    batch: int


class BatchReport(BatchId):
    name: str
    created_at: datetime
    state: PublicBatchState
    error: str | None = Field(description="Why it failed. The rows before the error are stored and screened.")
    stored: int
    removed: int = Field(description="Posts that cancelling or deleting the batch removed.")
    screened: int
    duplicates: int
    refused: int
    warnings: int = Field(description="Rows that were kept though a detail, such as the date, was not understood.")
    lanes: dict[str, int]
    flags: dict[str, int]
    imminent: int = Field(description="Cases that are marked as an imminent suicide risk.")


class BatchList(BaseModel):
    batches: list[BatchReport]
    next: int | None = Field(description="Pass as `before` for the next page.")


def _build_report(progress: BatchProgress) -> BatchReport:
    batch = progress.batch
    stop_messages = {"cancelled": "An admin cancelled it.", "deleting": "An admin deleted it."}
    return BatchReport(
        batch=batch.id,
        name=batch.name,
        created_at=batch.created_at,
        state=progress.public_state,
        error=stop_messages.get(progress.stage, batch.error),
        stored=progress.stored_count,
        removed=batch.removed,
        screened=progress.screened_count,
        duplicates=batch.duplicates,
        refused=batch.refused,
        warnings=batch.warnings,
        lanes=progress.lane_counts,
        flags=progress.flag_counts,
        imminent=progress.imminent_count,
    )


@router.post("", status_code=202, max_body_size=MAX_UPLOAD_REQUEST_BYTES)
def upload_a_batch(actor: BatchManager, file: UploadFile, options: Annotated[ParseOptions, Depends()]) -> BatchId:
    """The format and columns are recognised. An ambiguous file is refused, naming the parameter that settles it."""
    try:
        return BatchId(batch=submit_batch(actor.name, file.file, sanitize_file_name(file.filename), options).id)
    except AmbiguousInputError as question:
        answers = ", ".join(
            str(value).lower() if isinstance(value, bool) else str(value) for value, _ in question.options
        )
        message = f"{question.prompt} Answer with the query parameter `{question.field}`: {answers}."
        raise AppError(f"{message} {question.format_column_samples()}".rstrip()) from None


@router.get("")
def list_batches(_: BatchManager, db: DbSession, before: BeforeId = None) -> BatchList:
    """Newest first."""
    reports = [_build_report(progress) for progress in list_batch_progress(db, before)]
    return BatchList(batches=reports, next=reports[-1].batch if len(reports) == BATCH_PAGE_SIZE else None)


@router.get("/{batch}")
def get_a_batch(_: BatchManager, db: DbSession, batch: RowId) -> BatchReport:
    """`stored + removed + duplicates + refused` is the number of rows read."""
    return _build_report(get_batch_progress(db, batch))


@router.get("/{batch}/posts", responses=FILE_RESPONSES, response_class=Response)
def download_scored_posts(
    actor: BatchManager, batch: RowId, file_format: Annotated[BatchDownloadFormat, Query(alias="format")] = "jsonl"
) -> Response:
    """The posts that this batch stored, with their verdicts. The download is logged."""
    return build_download_response(export_batch_posts(actor.name, batch, file_format), f"batch-{batch}.{file_format}")


@router.get("/{batch}/problems", responses=FILE_RESPONSES, response_class=Response)
def download_refused_rows(_: BatchManager, batch: RowId) -> Response:
    """CSV of the line and reason of each row that was refused, or kept with a warning."""
    return build_download_response(export_row_issues(batch), f"batch-{batch}-problems.csv")


@router.post("/{batch}/cancel", status_code=202)
def cancel_a_batch(actor: BatchManager, db: DbSession, batch: RowId) -> BatchId:
    """Stops reading and removes the posts that are not yet screened."""
    cancel_batch(db, actor.name, batch)
    return BatchId(batch=batch)


@router.delete("/{batch}", status_code=202)
def delete_a_batch(actor: BatchManager, db: DbSession, batch: RowId) -> BatchId:
    """Removes its posts, except cases that still need someone and posts that were also sent another way."""
    delete_batch(db, actor.name, batch)
    return BatchId(batch=batch)
