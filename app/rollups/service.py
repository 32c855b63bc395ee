"""Increments the counters by day and by month, in the transaction of whatever they count."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import override

from sqlalchemy.orm import Session

from app.core.clock import get_utc_now
from app.core.db import build_insert
from app.core.transaction_state import TransactionState, get_transaction_state
from app.rollups.models import RollupCounter

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
# In seconds. A duration is counted under the index of the first bound that it does not exceed.
DURATION_BUCKETS = (
    *(5, 10, 20, 30),
    *(minutes * _MINUTE for minutes in (1, 2, 5, 10, 15, 30, 45, 60, 90)),
    *(hours * _HOUR for hours in (2, 4, 8, 12, 24)),
    *(days * _DAY for days in (2, 3, 7, 14, 30)),
)
NO_FLAG = ""
INSIGHT_PREFIX = "insight"  # Starts the names of the dashboard's measures.

_KEY_COLUMNS = ("span", "flag", "measure")


class _PendingCounts(TransactionState):
    flush_order = 1  # After the audit log, whose entries add counts.

    def __init__(self) -> None:
        self.amounts: Counter[tuple[str, str, str]] = Counter()

    @override
    def flush(self, db: Session) -> None:
        # Sorted, so that concurrent transactions lock rows in the same order and cannot deadlock.
        rows = [
            dict(zip(_KEY_COLUMNS, key, strict=True), count=amount)
            for key, amount in sorted(self.amounts.items())
            if amount
        ]
        if rows:
            db.flush()
            insert = build_insert(RollupCounter)
            increment = {"count": RollupCounter.count + insert.excluded["count"]}
            db.connection().execute(insert.on_conflict_do_update(index_elements=_KEY_COLUMNS, set_=increment), rows)


def increment_counters(db: Session, timestamp: datetime, flag: str | None, amounts: Mapping[str, int]) -> None:
    """Add `amounts`, by measure, to the day and month of `timestamp` when `db` commits. An amount may be negative."""
    pending_amounts = get_transaction_state(db, _PendingCounts).amounts
    day = timestamp.astimezone(UTC).date().isoformat()
    for span in (f"day {day}", day[:7]):
        for measure, amount in amounts.items():
            pending_amounts[span, flag or NO_FLAG, measure] += amount


def record_volumes(db: Session, *, screened: int = 0, queued: Iterable[str | None] = ()) -> None:
    """Count `screened` posts, and one new case for each flag in `queued`. Neither has a log entry."""
    now = get_utc_now()
    increment_counters(db, now, None, {"screened": screened})
    for flag, count in Counter(queued).items():
        increment_counters(db, now, flag, {"queued": count})
