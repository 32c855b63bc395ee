"""Writes CSV that opens cleanly in a spreadsheet, and in which users' text stays text."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

CSV_MEDIA_TYPE = "text/csv; charset=utf-8"
MAX_CELL_LENGTH = 32_767  # In UTF-16 code units. Excel spills a longer cell into new rows.
TRUNCATION_SUFFIX = " [cut to fit a spreadsheet cell]"
_CHUNK_ROW_COUNT = 500

# A formula, or a number that a spreadsheet would round or strip of leading zeros.
_NEEDS_APOSTROPHE = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]|(?:\d{12,}|0\d+)\Z")
# Where the list separator is a semicolon, Excel splits there and at line ends, even inside quotes.
_EMBEDDED_FORMULA = re.compile(r'([;\t\r\n])(?=[ "]*[-=+@])')


def iter_csv_chunks(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[bytes]:
    """Yield UTF-8, starting with the byte-order mark that Excel needs. Pass numbers as numbers, not as strings."""
    prefix = codecs.BOM_UTF8
    for chunk in batched(chain([header], rows), _CHUNK_ROW_COUNT, strict=False):
        buffer = io.StringIO()
        csv.writer(buffer).writerows(
            [_escape_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in chunk
        )
        yield prefix + buffer.getvalue().encode()
        prefix = b""


def _escape_cell(text: str) -> str:
    if _NEEDS_APOSTROPHE.match(text):
        text = f"'{text}"
    # The substring tests are several times as fast as the search, and a log export has twenty million cells.
    if "\n" in text or ";" in text or "\r" in text or "\t" in text:
        text = _EMBEDDED_FORMULA.sub(r"\1'", text)
    if 2 * len(text) > MAX_CELL_LENGTH and len(utf16 := text.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH:
        text = utf16[: 2 * (MAX_CELL_LENGTH - len(TRUNCATION_SUFFIX))].decode("utf-16-le", "ignore") + TRUNCATION_SUFFIX
    return text
