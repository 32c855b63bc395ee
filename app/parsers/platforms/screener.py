"""The Screener's own CSV of scored posts, uploaded again."""

import re
from typing import Any

from app.parsers.platforms.base import TableFormat
from app.parsers.post import JsonObject

# The apostrophes that the CSV export inserts so that a spreadsheet does not evaluate or round a cell.
_GUARD_APOSTROPHE = re.compile(
    r"""\A'(?=[\t\r\n]|\s*[-=+@＝＋－＠]|(?:\d{12,}|0\d+)\Z)|(?<=[;\t\r\n])'(?=[ "]*[-=+@])"""
)


def _unescape_cell(value: Any) -> Any:
    return _GUARD_APOSTROPHE.sub("", value) if isinstance(value, str) else value


def _adjust_row(text: Any, fields: JsonObject, row: JsonObject) -> Any:
    fields.update({name: _unescape_cell(value) for name, value in fields.items()})
    return _unescape_cell(text)


TABLE = TableFormat(
    "Screener export", None, lambda names, _: {"case", "lane", "flag", "text"} <= names, adjust_row=_adjust_row
)
