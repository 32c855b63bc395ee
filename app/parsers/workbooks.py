"""Read the sheets of an XLSX, XLS or ODS workbook as rows of strings."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from app.core.errors import AppError, TooLargeError
from app.parsers import limits
from app.parsers.archives import ExtractedFile, open_view
from app.parsers.converter import format_cell
from app.parsers.converter_process import convert_file
from app.parsers.csv_rows import Row

RowReader = Callable[[], Iterator[Row]]

_MAX_SHEET_ROWS = 1_048_576
_ROW_TAG = re.compile(rb"<(?:\w{1,20}:)?row[\s/>]")
_CORRUPTION_ERRORS = (
    *(BadZipFile, ZlibError, ParseError, EOFError, OSError),
    *(LookupError, ValueError, TypeError, AttributeError),
)

# openpyxl warns about styles that it would lose on saving, and its warnings quote cells.
warnings.filterwarnings("ignore", module="openpyxl")


def open_sheets(file: ExtractedFile, stack: ExitStack) -> dict[str, RowReader]:
    """Return a row reader for each sheet, by name.

    calamine is several times as fast as openpyxl, but holds a whole sheet in memory. An XLSX file that does not fit
    the converter's memory limit is streamed with openpyxl instead.
    """
    if file.file_type != "xlsx":
        return _index_sheets(convert_file(file, "workbook", stack))
    if file.size <= limits.MAX_CONVERTER_MEMORY_BYTES // 2:
        with suppress(AppError):
            return _index_sheets(convert_file(file, "workbook", stack))
    return _stream_sheets(file, stack)


def _index_sheets(converted: IO[bytes]) -> dict[str, RowReader]:
    sheets: dict[str, RowReader] = {}
    offset = 0
    for line in open_view(converted):
        offset += len(line)
        if line.startswith(b'"'):
            sheets[json.loads(line)] = partial(_iter_converted_rows, converted, offset)
    return sheets


def _iter_converted_rows(converted: IO[bytes], offset: int) -> Iterator[Row]:
    with open_view(converted) as stream:
        stream.seek(offset)
        for line in stream:
            if line.startswith(b'"'):
                return
            yield Row(*json.loads(line))


def _stream_sheets(file: ExtractedFile, stack: ExitStack) -> dict[str, RowReader]:
    from openpyxl import load_workbook

    with _translate_corruption_errors():
        with ZipFile(file.open()) as archive:
            for name in archive.namelist():
                if "worksheets/" in name:
                    with archive.open(name) as sheet_xml:
                        _check_row_sizes(sheet_xml)
        workbook = load_workbook(file.open(), read_only=True, data_only=True, keep_links=False)
    stack.callback(workbook.close)
    return {sheet.title: partial(_iter_streamed_rows, sheet) for sheet in workbook.worksheets}


def _check_row_sizes(sheet_xml: IO[bytes]) -> None:
    """openpyxl builds an element tree for each row, at about 300 bytes a cell."""
    tag_count = 0
    while block := sheet_xml.read(2**16):
        tag_count = (0 if _ROW_TAG.search(block) else tag_count) + block.count(b"<")
        if tag_count > limits.MAX_WORKBOOK_ROW_ELEMENTS:
            raise TooLargeError("A row of the workbook has more cells than the limit of 16,384. Save it as CSV.")


def _iter_streamed_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs write wrong dimensions, which would hide rows.
    with _translate_corruption_errors():
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            if line > _MAX_SHEET_ROWS:
                raise AppError(f"The sheet continues past row {_MAX_SHEET_ROWS:,}. Save it as CSV.")
            if values.count(None) < len(values):
                yield Row(line, [None if value is None else _format_streamed_cell(value) for value in values])


def _format_streamed_cell(value: object) -> str | None:
    if not isinstance(value, str):
        return format_cell(value)
    if value.startswith("#") or "_x" in value:
        from openpyxl.cell.cell import ERROR_CODES
        from openpyxl.utils.escape import unescape

        return None if value in ERROR_CODES else unescape(value)
    return value or None


@contextmanager
def _translate_corruption_errors() -> Iterator[None]:
    try:
        yield
    except _CORRUPTION_ERRORS:
        raise AppError("The workbook is cut off or damaged. Open it in a spreadsheet and save it again.") from None
