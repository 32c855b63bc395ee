"""Streaming file downloads."""

from collections.abc import Iterator
from typing import Any

from fastapi.responses import StreamingResponse

from app.core.csv_export import CSV_MEDIA_TYPE

MEDIA_TYPES = {"csv": CSV_MEDIA_TYPE, "jsonl": "application/x-ndjson", "json": "application/json"}
# For a route's `responses`, so that the OpenAPI schema lists the media types.
FILE_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "The file, streamed", "content": {"text/csv": {}, MEDIA_TYPES["jsonl"]: {}}}
}


def build_download_response(chunks: Iterator[bytes], name: str) -> StreamingResponse:
    """Stream `chunks` as an attachment. `name` is not escaped, so it must not contain user input."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks, media_type=MEDIA_TYPES[name.rpartition(".")[2]], headers=headers)
