"""Streams exports of the audit log. Each opens its own transactions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any

import orjson

from app.audit.chain import AuditEntry
from app.audit.decision_history import replay_decisions
from app.audit.enums import REMOVAL_EVENTS, AuditEvent, DecisionStatus, LogExportFormat
from app.audit.queries import (
    LOG_CHUNK_SIZE,
    LogFilter,
    iter_all_entries,
    iter_matching_entries,
    list_decision_entries,
    resolve_log_filter,
)
from app.audit.serialization import DecisionOutcome, build_csv_row, get_csv_header, serialize_entry
from app.audit.service import PendingEntry, append_entries
from app.core.csv_export import iter_csv_chunks
from app.core.db import begin_transaction

_CHUNK_LINE_COUNT = 500
# JSON allows these inside a string, but many programs treat them as line ends.
_LINE_BREAK_ESCAPES = {character.encode(): rb"\u%04x" % ord(character) for character in "\x85\u2028\u2029"}


def export_log(
    actor_name: str, format: LogExportFormat, log_filter: LogFilter, *, with_text: bool = False
) -> Iterator[bytes]:
    """Validate `log_filter` and log the export now, before the first byte is produced."""
    with begin_transaction() as db:
        log_filter = resolve_log_filter(db, log_filter)
    filters = log_filter.values_by_column | log_filter.time_bounds
    details = {"format": format.value, "with_text": with_text, "filters": filters}
    export_number = _record_export(actor_name, details)
    if log_filter:
        matches = iter_matching_entries(log_filter, with_posts=with_text)
        entries: Iterable[AuditEntry] = (entry for entry in matches if entry.entry < export_number)
    else:
        marked_entries = _iter_whole_log(actor_name, details, export_number, with_text)
        if format is LogExportFormat.JSONL:  # Verifiable, so it holds only what the hashes cover.
            return iter_jsonl_chunks(
                _build_json_row(entry, with_text, {"last": True} if is_last else {})
                for entry, is_last in marked_entries
            )
        entries = (entry for entry, _ in marked_entries)
    pairs = _attach_outcomes(entries)
    if format is LogExportFormat.CSV:
        rows = (build_csv_row(entry, outcome, with_text=with_text) for entry, outcome in pairs)
        return iter_csv_chunks(get_csv_header(with_text=with_text), rows)
    return iter_jsonl_chunks(
        _build_json_row(entry, with_text, outcome._asdict() if outcome else {}) for entry, outcome in pairs
    )


def iter_jsonl_chunks(rows: Iterable[Any]) -> Iterator[bytes]:
    for chunk_rows in batched(rows, _CHUNK_LINE_COUNT, strict=False):
        chunk = b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_UTC_Z) for row in chunk_rows)
        if not chunk.isascii():
            for character, escape in _LINE_BREAK_ESCAPES.items():
                chunk = chunk.replace(character, escape)
        yield chunk


def _record_export(actor_name: str, details: dict[str, Any]) -> int:
    """Commit the export's own entry, and return its number."""
    with begin_transaction() as db:
        pending = PendingEntry(AuditEvent.EXPORT, actor_name, None, "log", None, None, details, {})
        return append_entries(db, [pending])[0].entry


def _build_json_row(entry: AuditEntry, with_text: bool, extra_fields: dict[str, Any]) -> dict[str, Any]:
    row = serialize_entry(entry, with_text=with_text, parse_json=orjson.Fragment)
    row.update(extra_fields)
    return row


def _attach_outcomes(entries: Iterable[AuditEntry]) -> Iterator[tuple[AuditEntry, DecisionOutcome | None]]:
    """Pair each decision with its outcome, and any other entry with None."""
    for chunk in batched(entries, LOG_CHUNK_SIZE, strict=False):
        decisions = [entry for entry in chunk if entry.event == AuditEvent.DECISION]
        outcomes = dict.fromkeys((entry.entry for entry in decisions), DecisionOutcome(DecisionStatus.CURRENT, False))
        entries_by_case = defaultdict(list)
        with begin_transaction() as db:
            for entry in list_decision_entries(db, {entry.case_id for entry in decisions if entry.case_id}):
                entries_by_case[entry.case_id].append(entry)
        for case_entries in entries_by_case.values():
            if len(case_entries) > 1:
                records = replay_decisions(case_entries)
                overturned_numbers = {
                    record.overturns.entry.entry
                    for record in records
                    if record.overturns and record.status != DecisionStatus.UNDONE
                }
                for record in records:
                    number = record.entry.entry
                    outcomes[number] = DecisionOutcome(record.status, number in overturned_numbers)
        yield from ((entry, outcomes.get(entry.entry)) for entry in chunk)


def _iter_whole_log(
    actor_name: str, details: dict[str, Any], export_number: int, with_text: bool
) -> Iterator[tuple[AuditEntry, bool]]:
    """Yield each entry up to the export's own, with whether it is the last.

    Values that are erased during the export verify only with the erasure's entry. In that case the export records a
    second entry of its own, and continues to it.
    """
    end_number, cursor, last_erased_number = export_number, None, 0
    while True:
        for entry in iter_all_entries(with_text=with_text, after=cursor):
            if entry.erased:
                last_erased_number = entry.entry
            if entry.entry >= end_number:
                break
            yield entry, False
        else:
            return  # The log has lost the entry just written. The export shows that by having no last row.
        must_continue = _has_later_removal(end_number, range((cursor or 0) + 1, last_erased_number + 1))
        yield entry, not must_continue
        if not must_continue:
            return
        cursor, end_number = end_number, _record_export(actor_name, details | {"continues": export_number})


def _has_later_removal(after: int, numbers: range) -> bool:
    """Return whether an entry later than `after` erased the values of an entry in `numbers`."""
    removals = (entry for entry in iter_all_entries(with_text=False, after=after) if entry.event in REMOVAL_EVENTS)
    erased_numbers = (number for entry in removals for number in entry.details.get("erased_entries", ()))
    return bool(numbers) and any(number in numbers for number in erased_numbers)
