"""A script that converts the workbook or Parquet file on stdin to JSON Lines on stdout.

    python converter.py workbook|parquet MAX_MEMORY_BYTES MAX_OUTPUT_BYTES

calamine and arrow allocate as much as a file declares, and abort the process if that fails: a 5 KB workbook with one
distant cell takes 450 MB. They therefore run in this child process, under a memory limit. The script imports nothing
from `app`, so that it starts quickly.
"""

import json
import signal
import sys
from datetime import date, datetime

EXIT_INVALID_FILE = 3
EXIT_PASSWORD_PROTECTED = 4

_MAX_EXACT_NUMBER = 10**15  # A spreadsheet keeps 15 significant digits.
_PARQUET_BATCH_SIZE = 256


def format_cell(value: object) -> str | None:
    """Return a cell's value as a spreadsheet would write it to a CSV file, or None for an empty cell."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, datetime | date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, int | float) and abs(value) >= _MAX_EXACT_NUMBER:
        return f"{value:E}"
    return str(value).removesuffix(".0")


def convert_workbook() -> None:
    """Write each sheet's name as a JSON string, followed by its non-empty rows as `[line, cells]`."""
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum

    try:
        workbook = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    except PasswordError:
        sys.exit(EXIT_PASSWORD_PROTECTED)
    for metadata in workbook.sheets_metadata:
        if metadata.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
        _write_line(metadata.name)
        if sheet.start is None:
            continue
        # iter_rows starts at the sheet's first row, but at the first used column.
        leading_cells = [None] * sheet.start[1]
        for line, values in enumerate(sheet.iter_rows(empty_as_none=True), 1):
            if values.count(None) < len(values):
                _write_line([line, leading_cells + [format_cell(value) or None for value in values]])


def convert_parquet() -> None:
    from arro3.io import read_parquet, write_ndjson

    write_ndjson(read_parquet(sys.stdin.buffer, batch_size=_PARQUET_BATCH_SIZE), sys.stdout.buffer, explicit_nulls=True)


def _write_line(value: object) -> None:
    sys.stdout.buffer.write(json.dumps(value, ensure_ascii=False).encode() + b"\n")


def main(file_type: str, max_memory_bytes: str, max_output_bytes: str) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would contain post text.
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(max_output_bytes),) * 2)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_DATA, (int(max_memory_bytes),) * 2)
    try:
        convert_parquet() if file_type == "parquet" else convert_workbook()
    except MemoryError, SystemExit:
        raise
    except BaseException:  # A Rust panic is not an Exception.
        sys.exit(EXIT_INVALID_FILE)


if __name__ == "__main__":
    main(*sys.argv[1:])
