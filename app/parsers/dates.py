"""Parse the date formats that exports and spreadsheets use."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from app.parsers.options import AmbiguousInputError, QuestionOption

_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:[eE]\+?\d\d?)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?!\d)")
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?\s*(?:([ap])m)?", re.IGNORECASE)
_X_TIMESTAMP = re.compile(r"\w{3} (\w{3} \d\d) (\d\d:\d\d:\d\d) ([+-]\d{4}) (\d{4})")
# dateutil reads GMT+1 the POSIX way, as an hour behind. JavaScript adds the zone's name in brackets.
_ZONE_NAME = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\([^()]*\)$")
_ZONE_HOURS = {
    "UTC": 0,
    "GMT": 0,
    "Z": 0,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "AEST": 10,
    "AEDT": 11,
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}
_MISSING_DATE = datetime(1, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_MAX_DATE_LENGTH = 80


def parse_timestamp(value: object, day_first: bool | None = None) -> datetime | None:
    """Return `value` in UTC, or None if it is not a complete date. A time without a zone is taken as UTC."""
    text = str(value).strip()
    if len(text) > _MAX_DATE_LENGTH:
        return None
    try:
        timestamp = _parse_datetime(text, day_first)
        timestamp = timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    except ValueError, ArithmeticError, OSError:
        return None
    return timestamp if 1970 <= timestamp.year < 2200 else None


class DateColumnParser:
    """Parses the dates of one column, whose values share one order of day and month.

    `sample` holds the first values. `iter_all_values` reads the whole column, only if a date is ambiguous.
    """

    def __init__(
        self, day_first: bool | None, sample: list[object], iter_all_values: Callable[[], Iterable[object]]
    ) -> None:
        self.day_first = day_first
        self._is_order_resolved = day_first is not None
        self._iter_all_values = iter_all_values
        if self._is_order_resolved or not any(map(_is_ambiguous, sample)):
            return
        if len(set(_iter_day_orders(sample))) < 2:
            self._resolve_order()
        if self.day_first is None:
            raise AmbiguousInputError(
                "day_first",
                "The dates do not show whether the day or the month comes first. Which does?",
                [
                    QuestionOption(True, "Day first: 03/04 is 3 April"),
                    QuestionOption(False, "Month first: 03/04 is 4 March"),
                ],
            )

    def parse(self, value: object) -> datetime | None:
        timestamp = parse_timestamp(value, self.day_first)
        if timestamp is None and not self._is_order_resolved and _is_ambiguous(value):
            self._resolve_order()
            return parse_timestamp(value, self.day_first)
        return timestamp

    def _resolve_order(self) -> None:
        self.day_first = next(_iter_day_orders(self._iter_all_values()), None)
        self._is_order_resolved = True


def _is_ambiguous(value: object) -> bool:
    """Return whether `value` depends on the order of day and month, as 03/04/2026 does."""
    first, second = _find_day_and_month(value)
    return first != second and max(first, second) <= 12


def _iter_day_orders(values: Iterable[object]) -> Iterator[bool]:
    """Yield, for each date in `values` that has only one valid order, whether the day comes first."""
    for first, second in map(_find_day_and_month, values):
        if min(first, second) <= 12 < max(first, second) <= 31:
            yield first > second


def _find_day_and_month(value: object) -> tuple[int, int]:
    match = _DAY_AND_MONTH.search(value[:_MAX_DATE_LENGTH]) if isinstance(value, str) else None
    return (int(match[1]), int(match[3])) if match else (0, 0)


def _parse_datetime(text: str, day_first: bool | None) -> datetime:
    if _NUMBER.fullmatch(text):
        return _parse_number(text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    # Common formats are parsed here, because dateutil takes twenty times as long.
    if match := _X_TIMESTAMP.fullmatch(text):
        return datetime.fromisoformat(f"{_parse_with_dateutil(f'{match[1]} {match[4]}').date()}T{match[2]}{match[3]}")
    if match := _YEAR_FIRST.match(text):
        year, month, day = map(int, match.groups())
    elif match := _DAY_AND_MONTH.search(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if day_first is None and _is_ambiguous(text):
            raise ValueError("ambiguous order of day and month")
        day, month = (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
        year += 2000 if year < 70 else 1900 if year < 100 else 0
    elif (
        (time_match := _TIME_OF_DAY.search(text))
        and time_match.end() == len(text)
        and text[time_match.start() - 1] == " "
    ):
        return _combine_with_time(_parse_with_dateutil(text[: time_match.start()].removesuffix("at ")), time_match[0])
    else:
        return _parse_with_dateutil(text)
    return _combine_with_time(datetime(year, month, day, tzinfo=UTC), f"{text[: match.start()]} {text[match.end() :]}")


def _parse_number(text: str) -> datetime:
    if len(text) in (8, 14) and text.isdigit():  # 20260304, 20260304093000
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    number = float(text)
    if 30_000 < number < 80_000:  # a spreadsheet serial number
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for units_per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / units_per_second < 1e10:
            return datetime.fromtimestamp(number / units_per_second, UTC)
    raise ValueError("number is outside the range of timestamps")


def _combine_with_time(day: datetime, text: str) -> datetime:
    text = text.strip(" ,")
    if not text:
        return day
    time_match = _TIME_OF_DAY.fullmatch(text)
    if time_match is None:
        return _parse_with_dateutil(f"{day.date()} {text.removeprefix('T')}")
    hour = int(time_match[1])
    if time_match[4] and hour <= 12:
        hour = hour % 12 + (12 if time_match[4] in "pP" else 0)
    return day.replace(hour=hour, minute=int(time_match[2]), second=int(time_match[3] or 0))


@lru_cache(maxsize=8192)
def _parse_with_dateutil(text: str) -> datetime:
    from dateutil import parser

    return parser.parse(_ZONE_NAME.sub("", text), default=_MISSING_DATE, tzinfos=_get_zone_offset)


def _get_zone_offset(name: str | None, offset: int | None) -> int:
    if offset is not None or name is None:
        return offset or 0
    if name not in _ZONE_HOURS:  # CST and IST each name several zones.
        raise ValueError("unknown time zone")
    return _ZONE_HOURS[name] * 3600
