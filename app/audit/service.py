"""Writes to the audit log.

Entries are buffered on the transaction and chained just before it commits. The lock on the chain's head is then the
last one that a transaction takes, and is held briefly.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from secrets import token_hex
from typing import Any, override

import orjson
from sqlalchemy import delete, insert, select, update
from sqlalchemy.orm import Session

from app.audit.chain import (
    GENESIS_HASH,
    SALT_LENGTH,
    AuditEntry,
    compute_entry_hash,
    compute_post_digest,
    compute_salted_digest,
    to_canonical_json,
)
from app.audit.enums import REMOVAL_EVENTS, AuditEvent
from app.audit.models import POSTS_TABLE, LogEntry, LogHead, LogValues
from app.audit.rollups import increment_entry_counters
from app.core.clock import format_timestamp, get_utc_now
from app.core.db import build_insert, is_postgres
from app.core.text import clean_text
from app.core.transaction_state import TransactionState, get_transaction_state

# The actors that are not accounts. No account may have these names.
CLI_ACTOR_NAME = "command line"
SYSTEM_ACTOR_NAME = "system"

# The erasable values that hold the model's verdict. Any other may quote a post or name its author.
_SCORE_NAMES = frozenset({"scores", "signals", "label", "risk", "abuse", "confidence", "imminent", "other_flags"})


@dataclass(frozen=True, slots=True)
class PendingEntry:
    event: AuditEvent
    actor_name: str
    case_id: int | None
    action: str | None
    flag: str | None
    batch_id: int | None
    details: dict[str, Any]
    erasable: dict[str, Any]


class _PendingEntries(TransactionState):
    def __init__(self) -> None:
        self.entries: list[PendingEntry] = []

    @override
    def flush(self, db: Session) -> None:
        append_entries(db, self.entries)


def record_event(
    db: Session,
    event: AuditEvent,
    actor_name: str,
    *,
    case: int | None = None,
    action: str | None = None,
    flag: str | None = None,
    batch: int | None = None,
    details: Mapping[str, Any] | None = None,
    erasable: Mapping[str, Any] | None = None,
) -> None:
    """Log an event when `db` commits. `details` are permanent, and `erasable` values are erased with the post."""
    erasable = {name: value for name, value in _copy_as_json(erasable).items() if value not in (None, "")}
    entry = PendingEntry(event, clean_text(actor_name), case, action, flag, batch, _copy_as_json(details), erasable)
    get_transaction_state(db, _PendingEntries).entries.append(entry)


def record_removal(
    db: Session,
    event: AuditEvent,
    actor_name: str,
    post_ids: Collection[int],
    *,
    entries: Collection[int] = (),
    action: str | None = None,
    batch: int | None = None,
    details: Mapping[str, Any] | None = None,
) -> None:
    """Delete the erasable values of `post_ids` and `entries`, and log which. Call this before deleting posts."""
    if event not in REMOVAL_EVENTS:
        raise ValueError(f"{event} is not in REMOVAL_EVENTS, so verification would not accept the missing values.")
    if is_postgres():
        post_id = POSTS_TABLE.c.id
        db.execute(select(post_id).where(post_id.in_(post_ids)).order_by(post_id).with_for_update())
    statement = delete(LogValues).where(LogValues.post_id.in_(post_ids) | LogValues.entry.in_(entries))
    erased_entries = sorted(db.connection().scalars(statement.returning(LogValues.entry)))
    case_id = next(iter(post_ids)) if len(post_ids) == 1 else None
    details = {**(details or {}), "posts": len(post_ids), "erased_entries": erased_entries}
    record_event(db, event, actor_name, case=case_id, action=action, batch=batch, details=details)


def append_entries(db: Session, pending_entries: list[PendingEntry]) -> list[AuditEntry]:
    """Chain and store `pending_entries` now. The chain's head stays locked until `db` commits."""
    db.flush()
    # Postgres must lock the posts before the head, in the order of a removal. SQLite's write lock covers both.
    if is_postgres():
        post_digests = _lock_post_digests(db, pending_entries)
    lock_head = build_insert(LogHead).values(id=1, entry=0, hash=GENESIS_HASH)
    lock_head = lock_head.on_conflict_do_update(index_elements=["id"], set_={"id": 1})
    number, last_hash = db.connection().execute(lock_head.returning(LogHead.entry, LogHead.hash)).one()
    if not is_postgres():
        post_digests = _lock_post_digests(db, pending_entries)

    timestamp = format_timestamp(get_utc_now())
    entries = []
    for pending in pending_entries:
        number += 1
        entries.append(build_entry(last_hash, number, timestamp, pending, _get_erasable_values(pending, post_digests)))
        last_hash = entries[-1].hash
    store_entries(db, entries)
    db.connection().execute(update(LogHead), {"entry": number, "hash": last_hash})
    return entries


def build_entry(
    previous_hash: str, number: int, timestamp: str, pending: PendingEntry, erasable: Mapping[str, Any]
) -> AuditEntry:
    scores = {name: value for name, value in erasable.items() if name in _SCORE_NAMES}
    quotes = {name: value for name, value in erasable.items() if name not in _SCORE_NAMES and name != "note"}
    parts = [to_canonical_json(part) if part else None for part in (erasable.get("note"), scores, quotes)]
    salts = [part and token_hex(SALT_LENGTH // 2) for part in parts]
    digests = [
        compute_salted_digest(salt, part) if salt and part else None for salt, part in zip(salts, parts, strict=True)
    ]
    hashed_fields = (
        *(number, timestamp, pending.event.value, pending.actor_name, pending.case_id, pending.action, pending.flag),
        *(pending.batch_id, to_canonical_json(pending.details), *digests),
    )
    entry_hash = compute_entry_hash(previous_hash, hashed_fields)
    return AuditEntry._make((*hashed_fields, entry_hash, *parts, *salts, None, None, None, None))


def store_entries(db: Session, entries: list[AuditEntry]) -> None:
    rows = [entry._asdict() | {"post_id": entry.case_id} for entry in entries]
    rows_with_values = [row for row in rows if row["note"] or row["scores"] or row["quotes"]]
    for model, model_rows in ((LogEntry, rows), (LogValues, rows_with_values)):
        if model_rows:
            column_names = model.__table__.columns.keys()
            db.connection().execute(insert(model), [{name: row[name] for name in column_names} for row in model_rows])
    increment_entry_counters(db, entries)


def _copy_as_json(values: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return `values` as an export will read them back."""
    options = orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z | orjson.OPT_SERIALIZE_NUMPY
    copy: dict[str, Any] = orjson.loads(orjson.dumps(dict(values), option=options)) if values else {}
    return copy


def _lock_post_digests(db: Session, pending_entries: list[PendingEntry]) -> dict[int, str]:
    """Lock against deletion the posts that get erasable values, and return the digest of each that still exists."""
    post_ids = {
        pending.case_id
        for pending in pending_entries
        if pending.case_id and (pending.erasable or pending.event is AuditEvent.DECISION)
    }
    if not post_ids:
        return {}
    statement = select(POSTS_TABLE).where(POSTS_TABLE.c.id.in_(post_ids)).order_by(POSTS_TABLE.c.id)
    rows = db.connection().execute(statement.with_for_update(read=True, key_share=True))
    return {post_id: compute_post_digest(fields) for post_id, *fields in rows}


def _get_erasable_values(pending: PendingEntry, post_digests: Mapping[int, str]) -> dict[str, Any]:
    if pending.case_id is None:
        return pending.erasable
    if pending.case_id not in post_digests:  # The post has just been erased, so nothing about it may be stored.
        return {}
    if pending.event is AuditEvent.DECISION:
        return pending.erasable | {"post_digest": post_digests[pending.case_id]}
    return pending.erasable
