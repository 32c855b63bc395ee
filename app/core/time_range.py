"""The "from" and "until" of every filter."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression

from app.core.errors import AppError

# In a URL, the plus sign of an offset arrives as a space unless it was escaped.
_TIMESTAMP = re.compile(
    r"(?P<day>\d{4}-\d\d-\d\d)(?:[T ](?P<clock>\d\d:\d\d(?::\d\d(?:\.\d+)?)?))?(?P<offset>Z|[-+ ]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
_EXAMPLES = "2027-03-31, 2027-03-31T18:00 or 2027-03-31T18:00:00+01:00"


@dataclass(frozen=True, slots=True)
class TimeRange:
    """`start` is inside the period and `end` is just after it. None leaves that side open."""

    start: datetime | None = None
    end: datetime | None = None

    def build_conditions(self, column: SQLColumnExpression[Any]) -> list[ColumnElement[bool]]:
        """Return conditions on `column`, to pass to `where`."""
        return [*([column >= self.start] if self.start else []), *([column < self.end] if self.end else [])]


def parse_time_range(since: str | None, until: str | None) -> TimeRange:
    """Both ends are inclusive: `until` covers its whole day, minute or second. Times with no offset are UTC."""
    period = TimeRange(_parse_bound("from", since, is_end=False), _parse_bound("until", until, is_end=True))
    if period.start and period.end and period.start >= period.end:
        raise AppError('"from" is later than "until"')
    return period


def _parse_bound(name: str, text: str | None, *, is_end: bool) -> datetime | None:
    if not text or not text.strip():
        return None
    error = AppError(f'"{name}" must be a date or a time such as {_EXAMPLES}')
    parts = _TIMESTAMP.fullmatch(text.strip())
    if not parts:
        raise error
    clock, offset = parts["clock"] or "", (parts["offset"] or "Z").replace(" ", "+").upper()
    unit = {0: "days", 5: "minutes", 8: "seconds"}.get(len(clock), "microseconds")
    try:
        timestamp = datetime.fromisoformat(f"{parts['day']}T{clock or '00:00'}{offset}").astimezone(UTC)
    except ValueError, OverflowError:
        raise error from None
    try:
        return timestamp + timedelta(**{unit: 1}) if is_end else timestamp
    except OverflowError:  # 9999-12-31, which people write for "no end".
        return None
