"""The auditor's pages."""

from datetime import date, datetime
from typing import Annotated, Any
from urllib.parse import urlencode

import orjson
from fastapi import APIRouter, Query, Request, Response, UploadFile

from app.audit.api import download_log
from app.audit.chain import AuditEntry
from app.audit.enums import AuditEvent, get_display_name
from app.audit.queries import LogPage, get_entry, get_log_head, get_log_page, list_distinct_values, resolve_log_filter
from app.audit.report import build_period_report
from app.audit.schemas import LogExportQuery, LogPageQuery
from app.audit.serialization import serialize_entry
from app.audit.service import record_event
from app.audit.verification import verify_log, verify_log_against_export
from app.core.errors import AppError
from app.core.fields import BlankAsNone
from app.web.auth import Auditor
from app.web.dependencies import DbSession, RowId
from app.web.templating import is_htmx_request, render_template

MAX_EXPORT_BYTES = 8_000_000_000

router = APIRouter(prefix="/log")


@router.get("")
def list_entries(request: Request, _: Auditor, db: DbSession, query: Annotated[LogPageQuery, Query()]) -> Response:
    filters, page, error_message = query.to_parameters(), LogPage([], False, False), None
    try:
        log_filter = resolve_log_filter(db, query.to_filter())
    except AppError as error:
        error_message = str(error)
    else:
        page = get_log_page(db, log_filter, older_than=query.older_than, newer_than=query.newer_than)
    return _render_page(
        request,
        "entries",
        page=page,
        rows=[_build_entry_view(entry, with_text=False) for entry in page.entries],
        filters=filters,
        error=error_message,
        build_page_url=lambda **cursor: f"/log?{urlencode(filters | cursor)}",
        events=list(AuditEvent),
        accounts=list_distinct_values(db, "account"),
        actions=list_distinct_values(db, "action"),
    )


@router.get("/export")
def download_export(actor: Auditor, query: Annotated[LogExportQuery, Query()]) -> Response:
    return download_log(actor, query)


@router.get("/report")
def show_report(
    request: Request,
    _: Auditor,
    db: DbSession,
    first_day: Annotated[BlankAsNone[date], Query(alias="from")] = None,
    last_day: Annotated[BlankAsNone[date], Query(alias="until")] = None,
) -> Response:
    return _render_page(request, "report", report=build_period_report(db, first_day, last_day), head=get_log_head(db))


@router.get("/verify")
def show_verification_form(request: Request, _: Auditor) -> Response:
    return _render_page(request, "verify", result=None, is_comparison=False)


@router.post("/verify", max_body_size=MAX_EXPORT_BYTES)
def run_verification(request: Request, _: Auditor, export: UploadFile | None = None) -> Response:
    export_file = export.file if export and export.filename else None
    result = verify_log_against_export(export_file) if export_file else verify_log()
    template_name = "verification_result" if is_htmx_request(request) else "verify"
    return _render_page(request, template_name, result=result, is_comparison=bool(export_file))


@router.get("/{number}")
def show_entry(request: Request, _: Auditor, db: DbSession, number: RowId) -> Response:
    return _render_entry(request, db, get_entry(db, number), with_text=False)


@router.post("/{number}")
def show_entry_with_text(request: Request, actor: Auditor, db: DbSession, number: RowId) -> Response:
    entry, details = get_entry(db, number), {"entry": number, "with_text": True}
    record_event(db, AuditEvent.EXPORT, actor.name, case=entry.case_id, action="entry", details=details)
    return _render_entry(request, db, entry, with_text=True)


def _build_entry_view(entry: AuditEntry, *, with_text: bool) -> dict[str, Any]:
    """An entry whose stored values cannot be parsed is marked `is_damaged`, so that the other entries still show."""
    view: dict[str, Any] = {"erased": False, "scores": None, "quotes": None, "post": None, "has_note": bool(entry.note)}
    try:
        view |= serialize_entry(entry, with_text=with_text) | {"time": datetime.fromisoformat(entry.time)}
    except ValueError, TypeError:
        return {"entry": entry.entry, "is_damaged": True}
    parts = view["facts"], view["scores"] or {}, view["quotes"] or {}
    return view | {"is_damaged": not all(isinstance(part, dict) for part in parts)}


def _render_entry(request: Request, db: DbSession, entry: AuditEntry, *, with_text: bool) -> Response:
    row = _build_entry_view(entry, with_text=with_text)
    if row["is_damaged"]:
        raise AppError(f"Entry {entry.entry:,} is damaged and cannot be shown. Verify the log.")
    return _render_page(
        request,
        "entry",
        row=row,
        has_hidden_text=bool(entry.quotes or entry.note) and not with_text,
        last_number=get_log_head(db)[0],
        to_json=lambda value: orjson.dumps(value).decode(),
    )


def _render_page(request: Request, name: str, **context: Any) -> Response:
    return render_template(request, f"audit/{name}.html", get_display_name=get_display_name, **context)
