"""Reads the audit log: one page, one entry, or all of it in constant memory."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, exists, func, null, select, tuple_
from sqlalchemy.orm import Session

from app.audit.chain import ERASABLE_PARTS, GENESIS_HASH, AuditEntry
from app.audit.enums import CASE_ACTIONS, AuditEvent
from app.audit.models import FILTER_COLUMNS, POSTS_TABLE, LogEntry, LogHead, LogValues
from app.classifier.labels import FLAGS
from app.core.clock import format_timestamp
from app.core.db import begin_transaction
from app.core.errors import AppError, NotFoundError
from app.core.pagination import iter_chunks
from app.core.time_range import TimeRange

LOG_PAGE_SIZE = 50
# Each chunk is read in its own transaction, so that a slow download holds no connection and blocks no erasure.
LOG_CHUNK_SIZE = 1000

_log, _values = LogEntry.__table__.c, LogValues.__table__.c


@dataclass(frozen=True, slots=True)
class LogFilter:
    period: TimeRange = field(default_factory=TimeRange)
    event: str | None = None
    account: str | None = None
    action: str | None = None
    flag: str | None = None
    batch: int | None = None
    case_id: int | None = None

    @property
    def values_by_column(self) -> dict[str, str | int]:
        return {name: value for name in ("case_id", *FILTER_COLUMNS) if (value := getattr(self, name)) is not None}

    @property
    def time_bounds(self) -> dict[str, str]:
        bounds = {"from": self.period.start, "before": self.period.end}
        return {name: format_timestamp(timestamp) for name, timestamp in bounds.items() if timestamp}

    def __bool__(self) -> bool:
        return bool(self.values_by_column or self.time_bounds)


@dataclass(frozen=True, slots=True)
class LogPage:
    entries: list[AuditEntry]  # Newest first.
    has_newer: bool
    has_older: bool


def resolve_log_filter(db: Session, log_filter: LogFilter) -> LogFilter:
    """Return `log_filter` with names spelled as in the log. Raise AppError for a value that no entry can have."""
    spellings: dict[str, Any] = {}
    for column, known_values in (("account", ()), ("action", CASE_ACTIONS), ("flag", FLAGS)):
        if (value := getattr(log_filter, column)) is not None and value not in known_values:
            options = sorted({*known_values, *list_distinct_values(db, column)})
            matches = [option for option in options if option.casefold() == value.strip().casefold()]
            if not matches:
                title = "moderator" if column == "account" else column
                raise AppError(f"The log has no {title} “{value}”. It has: {', '.join(options[:40]) or 'none'}.")
            spellings[column] = value if value in matches else matches[0]
    for title, column, number in (("batch", "batch", log_filter.batch), ("case", "case_id", log_filter.case_id)):
        if number is not None and not db.scalar(select(exists().where(_log[column] == number))):
            raise AppError(f"The log has no entry for {title} {number}.")
    return replace(log_filter, **spellings)


def get_log_head(db: Session) -> tuple[int, str]:
    """Return the number and hash of the last entry written."""
    row = db.execute(select(LogHead.entry, LogHead.hash)).first()
    return (row.entry, row.hash) if row else (0, GENESIS_HASH)


def get_latest_entry_number(db: Session, events: Iterable[AuditEvent]) -> int:
    """Return the number of the newest entry with one of `events`, or 0."""
    statement = select(_log.entry).order_by(_log.time.desc(), _log.entry.desc()).limit(1)
    return max(db.scalar(statement.where(_log.event == event.value)) or 0 for event in events)


def get_entry(db: Session, number: int) -> AuditEntry:
    if entries := _fetch_entries(db, _select_entries(with_posts=True).where(_log.entry == number)):
        return entries[0]
    raise NotFoundError(f"The log has no entry {number}.")


def list_case_entries(db: Session, case_ids: Collection[int]) -> list[AuditEntry]:
    """Return every entry of these cases, oldest first."""
    return sorted(_fetch_entries(db, _select_entries(with_posts=False).where(_log.case_id.in_(case_ids))))


def list_decision_entries(db: Session, case_ids: Collection[int]) -> list[AuditEntry]:
    """Return the decision and undo entries of these cases, oldest first, without their erasable values."""
    rows = db.connection().execute(select(*_log).where(_log.case_id.in_(case_ids)))
    # Filtered here, since a condition on `event` could make SQLite choose that far less selective index.
    return sorted(AuditEntry(*row) for row in rows if row.event in (AuditEvent.DECISION, AuditEvent.UNDO))


def list_distinct_values(db: Session, column_name: str) -> list[str]:
    """Return SELECT DISTINCT of an indexed column, by a loose index scan: one index lookup for each value."""
    column = _log[column_name]
    first_value = select(func.min(column)).where(column.is_not(None)).scalar_subquery()
    values = select(first_value.label("value")).cte(recursive=True)
    next_value = select(func.min(column)).where(column > values.c.value).scalar_subquery()
    values = values.union_all(select(next_value).where(values.c.value.is_not(None)))
    return list(db.scalars(select(values.c.value).where(values.c.value.is_not(None))))


def get_log_page(
    db: Session, log_filter: LogFilter, *, older_than: int | None = None, newer_than: int | None = None
) -> LogPage:
    cursor_number = newer_than or older_than
    cursor = get_entry(db, cursor_number) if cursor_number else None
    entries = _list_next_entries(db, log_filter, cursor, limit=LOG_PAGE_SIZE + 1, newest_first=not newer_than)
    entries, has_more = entries[:LOG_PAGE_SIZE], len(entries) > LOG_PAGE_SIZE
    return LogPage(entries[::-1], has_more, True) if newer_than else LogPage(entries, bool(cursor), has_more)


def iter_unlinked_entries(older_than: datetime | None = None) -> Iterator[AuditEntry]:
    """Yield the entries whose erasable values belong to no post: search words, authors, file names, addresses."""
    for rows in iter_chunks(
        select(LogValues.entry).where(LogValues.post_id.is_(None)), LogValues.entry, LOG_CHUNK_SIZE
    ):
        with begin_transaction() as db:
            statement = _select_entries(with_posts=False).where(_log.entry.in_([row.entry for row in rows]))
            entries = sorted(_fetch_entries(db, statement))
        yield from (entry for entry in entries if older_than is None or entry.time < format_timestamp(older_than))


def iter_all_entries(*, with_text: bool, after: int | None = None) -> Iterator[AuditEntry]:
    """Yield every entry in order, including those written meanwhile. `with_text` adds its quotes and its post.

    This does not use `iter_chunks`: the join needs the cursor too, or Postgres scans the values from their start.
    """
    while True:
        values_condition = None if after is None else _values.entry > after
        statement = _select_entries(with_posts=with_text, with_quotes=with_text, values_condition=values_condition)
        if after is not None:
            statement = statement.where(_log.entry > after)
        with begin_transaction() as db:
            entries = _fetch_entries(db, statement.order_by(_log.entry).limit(LOG_CHUNK_SIZE))
        yield from entries
        if len(entries) < LOG_CHUNK_SIZE:
            return
        after = entries[-1].entry


def iter_matching_entries(log_filter: LogFilter, *, with_posts: bool) -> Iterator[AuditEntry]:
    """Yield the entries that match `log_filter`, in order of time."""
    cursor = None
    while True:
        with begin_transaction() as db:
            entries = _list_next_entries(
                db, log_filter, cursor, limit=LOG_CHUNK_SIZE, newest_first=False, with_posts=with_posts
            )
        yield from entries
        if len(entries) < LOG_CHUNK_SIZE:
            return
        cursor = entries[-1]


def _select_entries(
    *, with_posts: bool, with_quotes: bool = True, values_condition: ColumnElement[bool] | None = None
) -> Select[*tuple[Any, ...]]:
    """Return a SELECT whose columns are the fields of AuditEntry."""
    join_condition = _values.entry == _log.entry
    if values_condition is not None:
        join_condition &= values_condition
    parts = _values.note, _values.scores, _values.quotes if with_quotes else null()
    salts = (_values[f"{part}_salt"] for part in ERASABLE_PARTS)
    statement = select(*_log, *parts, *salts).select_from(LogEntry).outerjoin(LogValues, join_condition)
    if with_posts:
        post = POSTS_TABLE.c
        statement = statement.add_columns(post.source, post.external_id, post.author, post.text).outerjoin(
            POSTS_TABLE, and_(post.id == _values.post_id, _log.event == AuditEvent.DECISION.value)
        )
    return statement


def _fetch_entries(db: Session, statement: Select[*tuple[Any, ...]]) -> list[AuditEntry]:
    return [AuditEntry(*row) for row in db.connection().execute(statement).all()]


def _list_next_entries(
    db: Session,
    log_filter: LogFilter,
    cursor: AuditEntry | None,
    *,
    limit: int,
    newest_first: bool,
    with_posts: bool = False,
) -> list[AuditEntry]:
    conditions = [_log[name] == value for name, value in log_filter.values_by_column.items()]
    bounds = log_filter.time_bounds
    if cursor:
        sort_key, cursor_key = tuple_(_log.time, _log.entry), (cursor.time, cursor.entry)
        conditions.append(sort_key < cursor_key if newest_first else sort_key > cursor_key)
        # Drop the bound that the cursor implies: given two on one side, SQLite may start from the looser.
        if bounds.get("from", "") <= cursor.time < bounds.get("before", "~"):
            bounds.pop("before" if newest_first else "from", None)
    conditions += [_log.time >= time if name == "from" else _log.time < time for name, time in bounds.items()]
    order = [column.desc() if newest_first else column.asc() for column in (_log.time, _log.entry)]
    numbers = select(_log.entry).where(*conditions).order_by(*order).limit(limit).correlate(None)
    if log_filter.case_id is not None:
        # SQLite would scan another filter's index to avoid a sort. A case has few entries, so fetch those first.
        case_numbers = db.scalars(select(_log.entry).where(_log.case_id == log_filter.case_id)).all()
        numbers = numbers.where(_log.entry.in_(case_numbers))
    entries = _fetch_entries(db, _select_entries(with_posts=with_posts).where(_log.entry.in_(numbers)))
    return sorted(entries, key=lambda entry: (entry.time, entry.entry), reverse=newest_first)
