"""The audit log's API."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from app.audit.export import export_log
from app.audit.schemas import LogExportQuery
from app.audit.verification import verify_log
from app.core.clock import get_utc_now
from app.web.auth import Auditor
from app.web.downloads import FILE_RESPONSES, build_download_response

router = APIRouter(prefix="/audit", tags=["Log"])


class Verification(BaseModel):
    intact: bool
    message: str
    first_broken_entry: int | None
    entries: int
    last_hash: str


@router.get(
    "/export",
    summary="Export the log",
    response_class=StreamingResponse,
    responses=FILE_RESPONSES,
    operation_id="export_api_v1_audit_export_get",
)
def download_log(actor: Auditor, query: Annotated[LogExportQuery, Query()]) -> StreamingResponse:
    """Streams every entry that matches, oldest first. Only JSONL with no filters can be verified later."""
    chunks = export_log(actor.name, query.format, query.to_filter(), with_text=query.with_text)
    file_name = (
        f"screener-log-{get_utc_now():%Y-%m-%d-%H%M%S}{'-filtered' if query.to_parameters() else ''}.{query.format}"
    )
    return build_download_response(chunks, file_name)


@router.get("/verify", summary="Verify the log", operation_id="verify_api_v1_audit_verify_get")
def get_verification(_: Auditor) -> Verification:
    """Reads the whole log, and names the first entry that was changed, removed or reordered."""
    result = verify_log()
    return Verification(
        intact=result.failure is None,
        message=str(result),
        first_broken_entry=result.failure.entry if result.failure else None,
        entries=result.entries,
        last_hash=result.last_hash,
    )
