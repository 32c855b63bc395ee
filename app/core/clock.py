"""The current time, and the timestamp format of the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

_frozen_time: ContextVar[datetime | None] = ContextVar("frozen_time", default=None)


def get_utc_now() -> datetime:
    return _frozen_time.get() or datetime.now(UTC)


@contextmanager
def freeze_time(timestamp: datetime) -> Iterator[None]:
    """Make get_utc_now() return `timestamp` in the current context. The demo creates its history with this."""
    token = _frozen_time.set(timestamp)
    try:
        yield
    finally:
        _frozen_time.reset(token)


def format_timestamp(timestamp: datetime) -> str:
    """Return ISO 8601 in UTC with a fixed width, so that the strings sort chronologically."""
    return timestamp.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
