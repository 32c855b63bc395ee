"""Leases and retry delays for rows that represent background work.

A lease is a timestamp column: until that time, one worker has the row to itself. If the worker dies, the lease expires
and another worker acquires the row. The same column holds the retry time after a failed attempt.
"""

import logging
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from threading import Event, Thread
from typing import Any

from sqlalchemy import ColumnElement, Select, literal, or_, update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.core.clock import get_utc_now
from app.core.db import begin_transaction

logger = logging.getLogger(__name__)

JOB_LEASE_DURATION = timedelta(seconds=20)
# A row whose lease has expired this many times is assumed to be what crashed the workers.
MAX_JOB_ATTEMPTS = 3
# A timestamp that is further ahead than this, beyond its longest legitimate delay, was written by a wrong clock.
MAX_CLOCK_SKEW = timedelta(minutes=1)
# `Lease.keep_alive` stops renewing after this time, so that work that hangs is retried by another thread.
MAX_KEEP_ALIVE_SECONDS = 900

TimestampColumn = InstrumentedAttribute[datetime] | InstrumentedAttribute[datetime | None]


def is_due(due_at: datetime | None, max_delay: timedelta = timedelta()) -> bool:
    """Return whether `due_at` is None, has passed, or is further ahead than `max_delay` plus MAX_CLOCK_SKEW."""
    now = get_utc_now()
    return due_at is None or not now < due_at <= now + max_delay + MAX_CLOCK_SKEW


def build_due_filter(due_at: TimestampColumn, max_delay: timedelta = timedelta()) -> ColumnElement[bool]:
    """Return `is_due` as a SQL condition on the column `due_at`."""
    now = get_utc_now()
    return or_(due_at.is_(None), due_at <= now, due_at > now + max_delay + MAX_CLOCK_SKEW)


def compute_backoff(attempt: int, initial_delay: timedelta, max_delay: timedelta) -> timedelta:
    """Return `initial_delay` for attempt 1, doubled for each further attempt, up to `max_delay`."""
    return min(initial_delay * (1 << min(attempt - 1, 30)), max_delay)


@dataclass(frozen=True, eq=False)
class LeaseManager:
    """Acquires leases on the rows of one table."""

    key: InstrumentedAttribute[int]
    expires_at: TimestampColumn
    attempts: InstrumentedAttribute[int] | None = None  # Incremented by each acquisition.
    duration: timedelta = JOB_LEASE_DURATION
    max_retry_delay: timedelta = timedelta()  # The largest `retry_delay` that is passed to `Lease.release`.

    def build_available_filter(self) -> ColumnElement[bool]:
        return build_due_filter(self.expires_at, max(self.duration, self.max_retry_delay))

    def acquire(self, db: Session, ids: Collection[int], *conditions: ColumnElement[bool]) -> Lease | None:
        """Lease those of `ids` that are available and meet `conditions`. Return None if there are none."""
        expires_at = get_utc_now() + self.duration
        statement = (
            update(self.key.class_)
            .where(self.key.in_(ids), self.build_available_filter(), *conditions)
            .values({self.expires_at: expires_at})
        )
        attempt: ColumnElement[int] = literal(1)
        if self.attempts is not None:
            attempt = self.attempts.expression  # type: ignore[attr-defined]  # mypy treats the field as a descriptor.
            statement = statement.values({self.attempts: attempt + 1})
        attempt_by_id = dict(db.connection().execute(statement.returning(self.key, attempt)).all())
        return Lease(self, attempt_by_id, expires_at) if attempt_by_id else None

    def acquire_next(self, db: Session, candidates: Select[int]) -> Lease | None:
        """Lease the first available row of `candidates`, an ordered SELECT of the key. Return None if there is none.

        Reading before writing keeps an idle worker from taking SQLite's write lock.
        """
        statement = candidates.where(self.build_available_filter()).limit(1)
        conditions = [] if candidates.whereclause is None else [candidates.whereclause]
        while (row_id := db.scalar(statement.with_for_update(skip_locked=True, key_share=True))) is not None:
            if lease := self.acquire(db, [row_id], *conditions):
                return lease
        return None


@dataclass(eq=False)
class Lease:
    """One acquisition of one or more rows. `expires_at` is its fencing token: a later acquisition changes it."""

    manager: LeaseManager
    attempt_by_id: dict[int, int]
    expires_at: datetime

    @property
    def id(self) -> int:
        """The key of a single-row lease."""
        (row_id,) = self.attempt_by_id
        return row_id

    @property
    def attempt(self) -> int:
        """The attempt number of a single-row lease, from 1."""
        return self.attempt_by_id[self.id]

    def build_held_filter(self) -> ColumnElement[bool]:
        """Return the condition that matches the leased rows, until another worker acquires them."""
        return self.manager.key.in_(self.attempt_by_id) & (self.manager.expires_at == self.expires_at)

    def renew(self, db: Session, *conditions: ColumnElement[bool], **values: Any) -> bool:
        """Extend the lease and write `values`. Return False, writing nothing, if it is lost or `conditions` fail."""
        expires_at = get_utc_now() + self.manager.duration
        is_held = self._update_rows(db, expires_at, conditions, values)
        if is_held:
            self.expires_at = expires_at
        return is_held

    def release(
        self, db: Session, *conditions: ColumnElement[bool], retry_delay: timedelta = timedelta(), **values: Any
    ) -> bool:
        """Make the rows available after `retry_delay` and write `values`. The result is that of `renew`."""
        return self._update_rows(db, get_utc_now() + retry_delay, conditions, values)

    @contextmanager
    def keep_alive(self, max_seconds: float = MAX_KEEP_ALIVE_SECONDS) -> Iterator[None]:
        """Renew the lease from a thread during slow work. Call `renew` and `release` only outside this block."""
        finished = Event()
        thread = Thread(target=self._renew_until, args=(finished, time.monotonic() + max_seconds), daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()

    def _renew_until(self, finished: Event, deadline: float) -> None:
        while not finished.wait(self.manager.duration.total_seconds() / 4) and time.monotonic() < deadline:
            committed_expiry = self.expires_at
            try:
                with begin_transaction() as db:
                    self.renew(db)
            except DBAPIError:
                self.expires_at = committed_expiry
                logger.exception("Could not renew a lease on %s.", self.manager.key)

    def _update_rows(
        self, db: Session, expires_at: datetime, conditions: Collection[ColumnElement[bool]], values: dict[str, Any]
    ) -> bool:
        statement = update(self.manager.key.class_).where(self.build_held_filter(), *conditions)
        return (
            db.connection().execute(statement.values(values | {self.manager.expires_at.key: expires_at})).rowcount > 0
        )
