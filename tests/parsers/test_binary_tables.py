import io
import struct
import tracemalloc
import zipfile
from datetime import UTC, date, datetime

import pytest
from openpyxl import Workbook

from app.core.errors import AppError, TooLargeError
from app.parsers import limits
from tests.parsers.builders import build_ods, build_parquet
from tests.support.files import build_workbook, build_zip, get_texts, parse_file

ROWS = [["id", "text"], ["1", "first"], ["2", "second"]]


def build_xls(rows):
    """Return a BIFF8 workbook with one sheet, in a compound file with one stream."""

    def pack_record(record_type, data=b""):
        return struct.pack("<HH", record_type, len(data)) + data

    def pack_start(stream_type):
        return pack_record(0x809, struct.pack("<HH12x", 0x600, stream_type))

    def pack_globals(sheet_offset):
        sheet = pack_record(0x85, struct.pack("<IHBB", sheet_offset, 0, 5, 0) + b"Posts")
        return pack_start(5) + sheet + pack_record(0xA)

    def pack_entry(name, entry_type, child, start, size):
        encoded = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBiii36xiQ", encoded, len(encoded), entry_type, 1, -1, -1, child, start, size)

    cells = b"".join(
        pack_record(0x204, struct.pack("<HHHHB", row_index, column_index, 0, len(cell), 1) + cell.encode("utf-16-le"))
        for row_index, row in enumerate(rows)
        for column_index, cell in enumerate(row)
    )
    stream = (pack_globals(len(pack_globals(0))) + pack_start(0x10) + cells + pack_record(0xA)).ljust(4096, b"\0")
    header = struct.pack(
        "<8s16x5H10xIi4xIiIiIi", bytes.fromhex("d0cf11e0a1b11ae1"), 62, 3, 65534, 9, 6, 1, 1, 4096, -2, 0, -2, 0, 0
    )
    allocation_table = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = pack_entry("Root Entry", 5, 1, -2, 0) + pack_entry("Workbook", 2, -1, 2, 4096)
    return header.ljust(512, b"\xff") + allocation_table.ljust(512, b"\xff") + directory.ljust(512, b"\0") + stream


def build_sparse_workbook(cells):
    workbook, file = Workbook(), io.BytesIO()
    for address, value in cells.items():
        workbook.active[address] = value
    workbook.save(file)
    return file.getvalue()


def add_empty_cells(data, count):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    row = b"<row>" + b"<c/>" * count + b"</row></sheetData>"
    members["xl/worksheets/sheet1.xml"] = members["xl/worksheets/sheet1.xml"].replace(b"</sheetData>", row)
    return build_zip(members)


@pytest.fixture
def streaming_reader(monkeypatch):
    """Make every XLSX file too large for the converter."""
    monkeypatch.setattr(limits, "MAX_CONVERTER_MEMORY_BYTES", 0)


@pytest.mark.parametrize("build_file", [build_xls, build_ods, build_parquet])
def test_parse_posts_reads_binary_table(build_file):
    assert [(post.id, post.text) for post in parse_file(build_file(ROWS), "upload")] == [
        ("1", "first"),
        ("2", "second"),
    ]


@pytest.mark.parametrize("build_file", [build_xls, build_ods, build_parquet])
def test_parse_posts_raises_on_truncated_binary_table(build_file):
    with pytest.raises(AppError, match="cut off or damaged"):
        parse_file(build_file(ROWS)[:300], "upload")


def test_parse_posts_gives_same_rows_from_both_xlsx_readers(request):
    rows = [
        ["id", "date", "reported", "text"],
        [1, datetime(2026, 3, 25, 10, 30, tzinfo=UTC).replace(tzinfo=None), True, "a_x000D_\nb"],
        [906000000000000123, date(2026, 3, 25), False, 12.5],
        [3.0, None, None, "#N/A"],
    ]
    data = build_workbook(Posts=[[], [], *([None, *row] for row in rows)])
    converted_rows = parse_file(data)
    request.getfixturevalue("streaming_reader")
    assert parse_file(data) == converted_rows
    assert [row.line for row in converted_rows] == [4, 5, 6]


def test_parse_posts_streams_xlsx_with_distant_cell():
    data = build_sparse_workbook({"A1": "text", "A2": "first", "A20000": "last", "ZZ20000": "x"})
    assert get_texts(parse_file(data)) == ["first", "last"]


def test_parse_posts_reads_row_of_million_empty_cells_in_flat_memory():
    data = add_empty_cells(build_workbook(Posts=ROWS), 1_000_000)
    tracemalloc.start()
    try:
        texts = get_texts(parse_file(data))
    finally:
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert texts == ["first", "second"]
    assert peak_bytes < 20 * 2**20


@pytest.mark.usefixtures("streaming_reader")
def test_parse_posts_raises_on_overlong_row_when_streaming():
    with pytest.raises(TooLargeError, match="16,384"):
        parse_file(add_empty_cells(build_workbook(Posts=ROWS), 1_000_000))


def test_parse_posts_applies_size_limit_to_expanded_parquet(monkeypatch):
    data = build_parquet([["text"], *[["the same words " * 100]] * 1_000])
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 500_000)
    with pytest.raises(TooLargeError, match="1 GB"):
        parse_file(data, "posts.parquet")
