"""Clears removed posts from the database's files. The audit log says what is due, so an interrupted run resumes."""

import logging
from contextlib import suppress
from datetime import timedelta
from threading import Lock

from sqlalchemy.exc import OperationalError

from app.audit.enums import REMOVAL_EVENTS, AuditEvent
from app.audit.queries import get_latest_entry_number
from app.core.clock import get_utc_now
from app.core.db import begin_transaction, is_postgres
from app.privacy.models import ScrubState
from app.privacy.residual_data import (
    ResidualDataStatus,
    get_entry_time,
    get_residual_data_status,
    get_scrub_state,
    update_scrub_state,
)
from app.privacy.tasks.compaction import DatabaseBusyError, compact_postgres, compact_sqlite, truncate_sqlite_wal
from app.search.tasks import scrub_search_index

log = logging.getLogger(__name__)

MAX_LOCK_SECONDS = 4.0
# For removals other than erasures, and for another attempt after a timeout.
COMPACTION_INTERVAL = timedelta(days=1)
# The process that logged a removal this recently may still be removing posts, or scrubbing.
SCRUB_GRACE_PERIOD = timedelta(minutes=1)

_scrub_lock = Lock()  # Erasures that arrive during a scrub share the next one.


def scrub_database(max_lock_seconds: float | None = MAX_LOCK_SECONDS) -> ResidualDataStatus:
    """Do what is due, blocking writers for at most `max_lock_seconds` at a time. Call with no transaction open."""
    try:
        _run_scrub(max_lock_seconds, force_compaction=False)
    except OperationalError, DatabaseBusyError:
        log.exception("Could not clear removed posts from the database's files.")
    with begin_transaction() as db:
        return get_residual_data_status(db)


def compact_database() -> None:
    """Rewrite the tables now, however long that blocks writers. Raises DatabaseBusyError."""
    _run_scrub(None, force_compaction=True)


def run_periodic_scrub() -> None:
    with begin_transaction() as db:
        last_removal = get_latest_entry_number(db, REMOVAL_EVENTS)
        if not last_removal or abs(get_utc_now() - get_entry_time(db, last_removal)) < SCRUB_GRACE_PERIOD:
            return
        has_erasures = bool(get_latest_entry_number(db, [AuditEvent.ERASURE]))
    scrub_database()
    if has_erasures and not is_postgres():
        # A file that is uploaded again passes through the write-ahead log, with the erased posts in it.
        with suppress(DatabaseBusyError):
            truncate_sqlite_wal()


def _run_scrub(max_lock_seconds: float | None, *, force_compaction: bool) -> None:
    with _scrub_lock:
        with begin_transaction() as db:
            state = get_scrub_state(db)
            last_erasure = get_latest_entry_number(db, [AuditEvent.ERASURE])
            last_removal = get_latest_entry_number(db, REMOVAL_EVENTS)
        should_compact = force_compaction or _is_compaction_due(state, last_erasure, last_removal)
        if state.scrubbed_through >= last_removal and not should_compact:
            return
        if not is_postgres():
            scrub_search_index()
            # A reader that blocks this would also make the log grow by the size of the database during VACUUM.
            truncate_sqlite_wal()
        progress: dict[str, object] = {"scrubbed_through": last_removal}
        if should_compact:
            is_compacted = (compact_postgres if is_postgres() else compact_sqlite)(max_lock_seconds)
            progress["compacted_through" if is_compacted else "timed_out_through"] = last_removal
            progress["compacted_at"] = get_utc_now()
        with begin_transaction() as db:
            update_scrub_state(db, **progress)


def _is_compaction_due(state: ScrubState, last_erasure: int, last_removal: int) -> bool:
    if last_erasure > max(state.compacted_through, state.timed_out_through):
        return True
    attempted_at = state.compaction_attempted_at
    is_interval_over = attempted_at is None or abs(get_utc_now() - attempted_at) > COMPACTION_INTERVAL
    return last_removal > state.compacted_through and is_interval_over
