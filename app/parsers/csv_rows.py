"""Split CSV text into rows, recovering after a malformed one."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from app.core.errors import AppError
from app.parsers.limits import MAX_ROW_CHARACTERS, ROW_TOO_LONG
from app.parsers.post import RejectedRow

DELIMITERS = ",\t;|"
NO_DELIMITER = "\ud800"  # a delimiter that decoded text never contains

# Recovery from an unmatched quote rereads lines. This bounds the rereads to a multiple of the file's line count.
_MAX_REREADS_PER_LINE = 10

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))


class Row(NamedTuple):
    line: int
    cells: Sequence[str | None]
    warning: str | None = None


class _RowTooLongError(Exception):
    pass


class _LineBuffer:
    """Feeds lines to `csv.reader`, and buffers those of the current row so that they can be reread."""

    def __init__(self, lines: Iterator[str | None]) -> None:
        self._lines = lines
        self._pending_lines: deque[str | None] = deque()
        self.row_lines: list[str | None] = []
        self.character_count = 0
        self.reread_count = 0

    def __iter__(self) -> _LineBuffer:
        return self

    def __next__(self) -> str:
        line = self._pending_lines.popleft() if self._pending_lines else next(self._lines)
        self.row_lines.append(line)
        if line is None or self.character_count + len(line) > MAX_ROW_CHARACTERS:
            raise _RowTooLongError
        self.character_count += len(line)
        return line

    def finish_row(self) -> int:
        count = len(self.row_lines)
        self.row_lines.clear()
        self.character_count = 0
        return count

    def requeue_later_lines(self) -> None:
        self._pending_lines.extendleft(reversed(self.row_lines[1:]))
        self.reread_count += len(self.row_lines) - 1
        del self.row_lines[1:]


def iter_csv_rows(
    lines: Iterator[str | None], first_line: int, delimiter: str, column_count: int, skip_initial_space: bool
) -> Iterator[Row | RejectedRow]:
    line_buffer = _LineBuffer(lines)
    parser = csv.reader(line_buffer, delimiter=delimiter, strict=True, skipinitialspace=skip_initial_space)
    line = first_line
    while True:
        try:
            cells = next(parser)
        except StopIteration:
            return
        except (csv.Error, _RowTooLongError) as error:
            yield _recover_row(
                line_buffer, line, delimiter, column_count, is_too_long=isinstance(error, _RowTooLongError)
            )
            if line_buffer.reread_count > _MAX_REREADS_PER_LINE * line + MAX_ROW_CHARACTERS // 5:
                raise AppError(f"Too many quotes are never closed, up to line {line}. Export the file again.") from None
        else:
            yield Row(
                line,
                cells,
                _detect_merged_rows(line_buffer.row_lines, line, delimiter, column_count)
                if len(line_buffer.row_lines) > 2
                else None,
            )
        line += line_buffer.finish_row()


def _recover_row(
    line_buffer: _LineBuffer, line: int, delimiter: str, column_count: int, is_too_long: bool
) -> Row | RejectedRow:
    first_line = line_buffer.row_lines[0]
    line_buffer.requeue_later_lines()
    if first_line is None:
        return RejectedRow(line, ROW_TOO_LONG)
    if first_line.count('"') % 2:
        limit_note = f" within the limit of {MAX_ROW_CHARACTERS:,} characters a row" if is_too_long else ""
        return RejectedRow(line, f"A quote opens on line {line} and is not closed{limit_note}.")
    # Many scripts write cells unquoted, so a post that starts with a quotation looks like a quoted cell.
    cells = first_line.rstrip("\r\n").split(delimiter)
    if len(cells) == column_count and sum('"' in cell for cell in cells) == 1:
        return Row(line, cells)
    return RejectedRow(line, f"A quote on line {line} is misplaced. Inside a quoted cell, a quote is written twice.")


def _detect_merged_rows(lines: list[str | None], line: int, delimiter: str, column_count: int) -> str | None:
    """Return a warning if `lines` look like separate rows that two stray quotes merged into one valid cell."""
    if column_count == 1 or not all(text and text.count(delimiter) == column_count - 1 for text in lines):
        return None
    digit_patterns = {tuple(cell.lstrip('"')[:1].isdigit() for cell in str(text).split(delimiter)) for text in lines}
    if len(digit_patterns) == 1:
        return f"Lines {line} to {line + len(lines) - 1} were read as one post. Check line {line} for a stray quote."
    return None
