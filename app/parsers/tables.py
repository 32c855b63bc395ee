"""Convert a table's rows to records, keyed by the names in its header."""

import re
from collections.abc import Iterable, Iterator, Sequence

from app.parsers.column_names import TEXT_NAMES, normalize_name
from app.parsers.csv_rows import Row
from app.parsers.post import Record, RejectedRow

_NUMBER = r"[\d\s.,%+-]{1,40}(?:(?:posts?|rows?|comments?|messages?|records?|items?))?"
_TOTAL_LABEL = re.compile(
    rf"\s*(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale)(?: (?:posts|rows|comments|messages|count))?"
    rf"\s?:?(?:{_NUMBER})?",
    re.IGNORECASE,
)
_TOTAL_VALUE = re.compile(rf"{_NUMBER}|=(?:SUM|COUNTA?|SUBTOTAL)\([\w:,;$]*\)", re.IGNORECASE)


def iter_table_records(
    rows: Iterable[Row | RejectedRow], column_names: list[str], delimiter: str | None = None
) -> Iterator[Record | RejectedRow]:
    """`delimiter` is None for a sheet, whose cells cannot shift into another column, so any row width is valid."""
    column_count = len(column_names)
    is_text_last = normalize_name(column_names[-1]) in TEXT_NAMES
    for row in rows:
        if isinstance(row, RejectedRow):
            yield row
            continue
        line, cells, warning = row
        first_cell = next((cell for cell in cells if cell and not cell.isspace()), None)
        if first_cell is None:
            continue
        if column_count > 1 and cells == column_names:
            yield RejectedRow(line, "The row repeats the header.")
            continue
        if column_count > 1 and _TOTAL_LABEL.fullmatch(first_cell) and _has_only_numbers_after_label(cells):
            yield RejectedRow(line, "The row is a total, not a post.")
            continue
        if delimiter and (len(cells) < column_count or any(cells[column_count:])):
            warning = f"The row has {len(cells)} cells where the table has {column_count} columns."
            if len(cells) > column_count:
                if not is_text_last:
                    yield RejectedRow(line, f"{warning} A cell that holds a {delimiter!r} needs quotes around it.")
                    continue
                cells = [*cells[: column_count - 1], delimiter.join(cell or "" for cell in cells[column_count - 1 :])]
        yield Record(line, dict(zip(column_names, cells, strict=False)), warning)


def _has_only_numbers_after_label(cells: Sequence[str | None]) -> bool:
    return all(map(_TOTAL_VALUE.fullmatch, [cell for cell in cells if cell and not cell.isspace()][1:]))
