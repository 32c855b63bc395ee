"""Pages to upload a file, check how it is parsed, and follow its progress."""

from dataclasses import asdict, fields, replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response, UploadFile
from pydantic import TypeAdapter, ValidationError

from app.batches.downloads import BatchDownloadFormat, export_batch_posts, export_row_issues
from app.batches.enums import BatchState
from app.batches.models import Batch
from app.batches.queries import (
    BATCH_PAGE_SIZE,
    find_earlier_upload,
    get_batch_progress,
    list_batch_progress,
    list_row_issues,
)
from app.batches.service import cancel_batch, delete_batch, sanitize_file_name, save_draft_options, start_batch
from app.batches.tasks import upload_batch
from app.batches.uploads import MAX_UPLOAD_BYTES, MAX_UPLOAD_REQUEST_BYTES, open_upload
from app.core.db import begin_transaction
from app.core.errors import AppError
from app.core.text import clean_text
from app.parsers import COLUMN_TITLES, AmbiguousInputError, FilePreview, ParseOptions, preview_file
from app.web.auth import BatchManager
from app.web.dependencies import BeforeId, DbSession, RowId
from app.web.downloads import build_download_response
from app.web.templating import build_redirect, is_htmx_request, render_template

router = APIRouter(prefix="/batches")

MAX_LISTED_ISSUES = 10
# An empty form value means that the option is detected, so "no column" needs a value of its own.
NO_COLUMN = "(none)"
_OPTIONS_ADAPTER = TypeAdapter(ParseOptions)


async def _read_options_form(request: Request) -> ParseOptions:
    form = await request.form()
    values = {
        field.name: "" if value == NO_COLUMN else clean_text(value)
        for field in fields(ParseOptions)
        if isinstance(value := form.get(field.name), str) and value
    }
    try:
        return _OPTIONS_ADAPTER.validate_python(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise AppError(f"The option {first_error['loc'][0]} is invalid: {first_error['msg']}.") from None


FormOptions = Annotated[ParseOptions, Depends(_read_options_form)]


@router.get("")
def list_batches(request: Request, _: BatchManager, db: DbSession, before: BeforeId = None) -> Response:
    batches = list_batch_progress(db, before)
    next_before = batches[-1].batch.id if len(batches) == BATCH_PAGE_SIZE else None
    context = {"batches": batches, "next_before": next_before, "max_upload_bytes": MAX_UPLOAD_BYTES}
    return render_template(request, "batches/batches.html", 200, **context)


@router.post("", max_body_size=MAX_UPLOAD_REQUEST_BYTES)
def upload_file(actor: BatchManager, file: UploadFile) -> Response:
    batch = upload_batch(actor.name, file.file, sanitize_file_name(file.filename))
    _apply_earlier_options(batch)
    return build_redirect(f"/batches/{batch.id}")


@router.get("/{batch_id}")
def show_batch(request: Request, _: BatchManager, batch_id: RowId) -> Response:
    with begin_transaction() as db:
        progress = get_batch_progress(db, batch_id, include_deleted=True)
        issues = list_row_issues(db, batch_id, MAX_LISTED_ISSUES)
    batch = progress.batch
    if batch.state == BatchState.DRAFT:
        return _render_preview(request, batch)
    is_deleted = batch.state in (BatchState.DELETING, BatchState.DELETED)
    template = "batches/deleted.html" if is_deleted else "batches/batch.html"
    return render_template(request, template, progress=progress, batch=batch, issues=issues)


@router.post("/{batch_id}/options")
def save_options(request: Request, _: BatchManager, batch_id: RowId, options: FormOptions) -> Response:
    with begin_transaction() as db:
        batch = save_draft_options(db, batch_id, options)
    return _render_preview(request, batch) if is_htmx_request(request) else build_redirect(f"/batches/{batch_id}")


@router.post("/{batch_id}/start")
def start_screening(actor: BatchManager, batch_id: RowId, options: FormOptions) -> Response:
    """If `options` raise a question or an error, the batch remains a draft, and its page shows that."""
    with begin_transaction() as db:
        batch = save_draft_options(db, batch_id, options)
    if isinstance(_preview_upload(batch, options), FilePreview):
        with begin_transaction() as db:
            start_batch(db, actor.name, batch_id, options)
    return build_redirect(f"/batches/{batch_id}")


@router.post("/{batch_id}/cancel")
def cancel_screening(actor: BatchManager, db: DbSession, batch_id: RowId) -> Response:
    cancel_batch(db, actor.name, batch_id)
    return build_redirect(f"/batches/{batch_id}")


@router.post("/{batch_id}/delete")
def request_deletion(actor: BatchManager, db: DbSession, batch_id: RowId) -> Response:
    if delete_batch(db, actor.name, batch_id).started_at:
        return build_redirect(f"/batches/{batch_id}")
    return build_redirect("/batches", "The file is discarded.")


@router.get("/{batch_id}/posts.{file_format}")
def download_posts(actor: BatchManager, batch_id: RowId, file_format: BatchDownloadFormat) -> Response:
    chunks = export_batch_posts(actor.name, batch_id, file_format)
    return build_download_response(chunks, f"batch-{batch_id}.{file_format}")


@router.get("/{batch_id}/problems.csv")
def download_row_issues(_: BatchManager, batch_id: RowId) -> Response:
    return build_download_response(export_row_issues(batch_id), f"batch-{batch_id}-problems.csv")


def _preview_upload(batch: Batch, options: ParseOptions) -> FilePreview | AppError:
    try:
        return preview_file(open_upload(batch), batch.name, options, is_interactive=True)
    except AppError as error:
        return error


def _build_repeat_options(batch: Batch, earlier_batch: Batch) -> ParseOptions:
    """Return the options with which the posts of `batch` are duplicates of those of `earlier_batch`."""
    options = ParseOptions(**earlier_batch.parse_options)
    if batch.name != earlier_batch.name and options.source is None:
        # The default source can be the file's name, so a renamed copy needs the earlier one.
        try:
            return replace(options, source=preview_file(open_upload(batch), earlier_batch.name, options).choices.source)
        except AppError:
            return options
    return options


def _apply_earlier_options(batch: Batch) -> None:
    with begin_transaction() as db:
        earlier_batch = find_earlier_upload(db, batch)
    if earlier_batch is None:
        return
    options = _build_repeat_options(batch, earlier_batch)
    # Another file of the same name may lack the selected columns.
    if isinstance(_preview_upload(batch, options), FilePreview | AmbiguousInputError):
        with begin_transaction() as db:
            save_draft_options(db, batch.id, options)


def _render_preview(request: Request, batch: Batch) -> Response:
    options = ParseOptions(**batch.parse_options)
    outcome = _preview_upload(batch, options)
    with begin_transaction() as db:
        earlier_batch = find_earlier_upload(db, batch)
    context: dict[str, Any] = {
        "batch": batch,
        "preview": outcome if isinstance(outcome, FilePreview) else None,
        "question": outcome if isinstance(outcome, AmbiguousInputError) else None,
        "error": str(outcome) if isinstance(outcome, AppError) else None,
        "selected": {
            name: NO_COLUMN if value == "" else value for name, value in asdict(options).items() if value is not None
        },
        "column_titles": {name: title for name, title in COLUMN_TITLES.items() if name != "label"},
        "no_column": NO_COLUMN,
        "earlier_batch": earlier_batch,
        "has_earlier_options": earlier_batch is not None and options == _build_repeat_options(batch, earlier_batch),
    }
    return render_template(request, "batches/preview.html", 200, **context)
