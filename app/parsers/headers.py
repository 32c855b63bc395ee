"""Detect a table's delimiter, and its header below any titles and notes."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from app.core.errors import AppError
from app.core.text import clean_text
from app.parsers.column_names import KNOWN_NAMES, MAX_COLUMN_NAME_LENGTH, TEXT_NAMES, normalize_name
from app.parsers.csv_rows import DELIMITERS, NO_DELIMITER, Row
from app.parsers.limits import MAX_CSV_COLUMNS, MAX_ROW_CHARACTERS
from app.parsers.options import COLUMN_TITLES, ParseOptions

HEADER_SEARCH_ROWS = 60

_HEADER_SEARCH_CHARACTERS = 200_000
_MIN_SEARCH_ROWS = 3
_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_NAME_LIKE = re.compile(r"[^\W\d][\w.:#/()-]{0,39}( [\w.:#/()-]{1,20}){0,2}")
_VALUE_LIKE = re.compile(r"\d[\d\s.,:/TZ+-]*")


@dataclass(frozen=True, slots=True)
class Header:
    line: int  # 0: there is no header, and the columns are numbered
    names: list[str]
    known_name_count: int = 0
    fits_rows: bool = False  # whether most rows below have as many cells


@dataclass(frozen=True, slots=True)
class CsvLayout:
    header: Header
    delimiter: str
    skip_initial_space: bool = False
    skipped_line_count: int = 0


def detect_header(rows: Sequence[Row], options: ParseOptions) -> Header:
    rows = [row for row in rows if _list_filled_cells(row)]
    selected = {normalize_name(name) for name in map(options.get_column, COLUMN_TITLES) if name and not name.isdigit()}
    if options.header_line:
        for index, row in enumerate(rows):
            if row.line == options.header_line:
                return _build_header(row, rows[index + 1 :], selected)
        raise AppError(
            f"Line {options.header_line} cannot be the header: it is empty, or after row {HEADER_SEARCH_ROWS}."
        )

    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 1
    no_header = Header(0, _build_unique_names([""] * width), fits_rows=all(len(row.cells) == width for row in rows))
    if options.header_line == 0:
        return no_header

    candidates = []
    for index, row in enumerate(rows):
        header = _build_header(row, rows[index + 1 :], selected)
        if _is_plausible_header(header, row, rows[:index]):
            candidates.append(header)
    best = max(candidates, key=_rank_header, default=no_header)
    return no_header if not best.known_name_count and (options.text_column or "").isdecimal() else best


def detect_csv_layout(head: str, options: ParseOptions) -> CsvLayout:
    """`head` is the first MAX_ROW_CHARACTERS of the file, with its original line endings."""
    layouts = []
    for delimiter in DELIMITERS:
        rows, last_lines = _read_first_rows(head, delimiter)
        header = detect_header(rows, options)
        cells = next((row.cells for row in rows if row.line == header.line), [])
        skip_initial_space = len(cells) > 1 and all(cell and cell.startswith(" ") for cell in cells[1:])
        layouts.append(CsvLayout(header, delimiter, skip_initial_space, last_lines.get(header.line, 0)))
    best = max(layouts, key=lambda layout: _rank_header(layout.header))
    if not best.header.line and not best.header.fits_rows:
        return CsvLayout(Header(0, ["1"]), NO_DELIMITER)
    if len(best.header.names) == 1:
        return CsvLayout(best.header, NO_DELIMITER, skipped_line_count=best.skipped_line_count)
    return best


def _read_first_rows(head: str, delimiter: str) -> tuple[list[Row], dict[int, int]]:
    """Return the first complete rows, and the last line of each by its first line."""
    offset = 0

    def iter_lines() -> Iterator[str]:
        nonlocal offset
        for match in _LINE.finditer(head):
            offset = match.end()
            if offset < MAX_ROW_CHARACTERS:
                yield match[0]

    reader = csv.reader(iter_lines(), delimiter=delimiter)
    rows, last_lines = [], {}
    line = 1
    for cells in islice(reader, HEADER_SEARCH_ROWS):
        rows.append(Row(line, cells[: MAX_CSV_COLUMNS + 1]))
        last_lines[line] = reader.line_num
        line = reader.line_num + 1
        if offset > _HEADER_SEARCH_CHARACTERS and len(rows) >= _MIN_SEARCH_ROWS:
            break
    return rows, last_lines


def _is_plausible_header(header: Header, row: Row, rows_above: Sequence[Row]) -> bool:
    """A post can be the word "comment", and rows above a header are dropped, so a lower row needs more evidence."""
    cells = _list_filled_cells(row)
    is_name_like = len(cells) > 1 and all(map(_NAME_LIKE.fullmatch, cells))
    has_known_name = header.known_name_count > 0 and not any(map(_VALUE_LIKE.fullmatch, cells))
    has_two_known_names = header.known_name_count >= 2
    if not rows_above:
        return has_two_known_names or has_known_name or (is_name_like and header.fits_rows)
    if len(cells) == 1:
        return len(rows_above) == 1 and row.line > rows_above[0].line + 1 and normalize_name(cells[0]) in TEXT_NAMES
    if all(len(_list_filled_cells(title_row)) < len(cells) for title_row in rows_above):
        return header.fits_rows and (has_two_known_names or has_known_name or is_name_like)
    return header.fits_rows and has_two_known_names and has_known_name


def _rank_header(header: Header) -> tuple[int, bool, bool, int]:
    return header.known_name_count, header.fits_rows and len(header.names) > 1, header.line > 0, len(header.names)


def _build_header(row: Row, rows_below: Sequence[Row], selected_names: set[str]) -> Header:
    names = {normalize_name(cell) for cell in _list_filled_cells(row)}
    fitting_count = sum(len(other.cells) == len(row.cells) for other in rows_below)
    known_name_count = len(names & (KNOWN_NAMES | selected_names))
    return Header(row.line, _build_unique_names(row.cells), known_name_count, 2 * fitting_count >= len(rows_below) > 0)


def _build_unique_names(cells: Sequence[str | None]) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = clean_text((cell or "").strip().strip('"')[:MAX_COLUMN_NAME_LENGTH]) or str(position)
        while name in names:
            name += f" ({position})"
        names[name] = None
    return list(names)


def _list_filled_cells(row: Row) -> list[str]:
    return [cell.strip() for cell in row.cells if cell and not cell.isspace()]
