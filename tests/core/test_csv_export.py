import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.csv_export import MAX_CELL_LENGTH, TRUNCATION_SUFFIX, iter_csv_chunks


def write_cells(*cells):
    return b"".join(iter_csv_chunks(["a"] * len(cells), [cells])).decode("utf-8-sig")


def parse_written_cells(*cells):
    return list(csv.reader(io.StringIO(write_cells(*cells), newline="")))[1]


def test_csv_export_byte_order_mark_comes_once_and_first():
    content = b"".join(iter_csv_chunks(["n"], ([n] for n in range(2000))))
    assert content.startswith(b"\xef\xbb\xbfn\r\n0\r\n")
    assert content.count(b"\xef\xbb\xbf") == 1
    assert content.endswith(b"1999\r\n")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "  =1", "\t=1", "\r=1", "＝1"])
def test_csv_export_formula_stays_text(text):
    assert parse_written_cells(text)[0].startswith("'")


@pytest.mark.parametrize("text", ["a;=1+1;", "a\n=1+1", 'a;"=1+1"', "a\t@b"])
def test_csv_export_formula_stays_text_where_semicolons_part_the_cells(text):
    for row in csv.reader(io.StringIO(write_cells(1, text), newline=""), delimiter=";"):
        assert not any(cell.lstrip('" ').startswith(("=", "@")) for cell in row)


def test_csv_export_long_ids_and_leading_zeros_stay_text_and_numbers_stay_numbers():
    assert parse_written_cells("1234567890123456789", "007", "42", -3, 0.5, None) == [
        *("'1234567890123456789", "'007", "42", "-3", "0.5", ""),
    ]


def test_csv_export_cell_too_long_for_excel_is_cut_and_says_so():
    (cell,) = parse_written_cells("😀" * 20_000)
    assert cell.endswith(TRUNCATION_SUFFIX)
    assert len(cell.encode("utf-16-le")) <= 2 * MAX_CELL_LENGTH


@given(st.lists(st.text(st.sampled_from('ab1 ,";\r\n\t=-é😀')), min_size=2, max_size=4))
def test_csv_export_text_reads_back_the_same_but_for_apostrophes(cells):
    assert [cell.replace("'", "") for cell in parse_written_cells(*cells)] == cells
