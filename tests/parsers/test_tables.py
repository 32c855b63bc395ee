import csv
import io
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import AppError
from app.parsers import MAX_POST_CHARACTERS, AmbiguousInputError, IncomingPost
from app.parsers.limits import MAX_ROW_CHARACTERS
from tests.support.files import build_workbook, get_rejected_rows, get_texts, parse_file

HEADER = ["id", "author", "created_at", "text"]
ROWS = [
    ["1", "Zoë", "2026-03-04 10:00", "I don’t know; the café was shut, resolved_options"],
    ["2", "sam", "2026-03-25 11:30", 'She said "fine"\r\nand left '],
]
POSTS = [
    IncomingPost(text, "posts.csv", post_id, author, created_at=datetime.fromisoformat(f"{time}Z"))
    for post_id, author, time, text in ROWS
]


def build_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


DIALECTS = {
    "clean": build_csv(),
    "byte-order mark": build_csv().encode("utf-8-sig"),
    "Excel's Unicode text": build_csv(delimiter="\t").encode("utf-16"),
    "Windows-1252": build_csv().encode("cp1252"),
    "semicolons": build_csv(delimiter=";"),
    "bars": build_csv(delimiter="|"),
    "separator line": "sep=;\n" + build_csv(delimiter=";"),
    "all quoted": build_csv(quoting=csv.QUOTE_ALL),
    "old Mac line ends": build_csv(lineterminator="\r"),
    "title": "Comments\n\n" + build_csv(),
    "padded title and notes": build_csv([["Posts", "", "", ""], ["Date", "2026-04-01", "", ""], [], HEADER, *ROWS]),
    "two header rows": build_csv([["Post", "Who", "When", "What"], HEADER, *ROWS]),
    "blank rows": build_csv([HEADER, [], ROWS[0], [" "], ["", "", "", ""], ROWS[1], []]),
    "header in words": build_csv([["Post ID", " Username ", "Created At (UTC)", "MESSAGE"], *ROWS]),
    "columns reversed": build_csv([row[::-1] for row in (HEADER, *ROWS)]),
    "trailing separator": build_csv([[*row, ""] for row in (HEADER, *ROWS)]),
}


@pytest.mark.parametrize("form", DIALECTS)
def test_parse_posts_reads_each_csv_dialect(form):
    assert [replace(post, line=0) for post in parse_file(DIALECTS[form])] == POSTS


@pytest.mark.parametrize("name", ["export.txt", "export", "export.json"])
def test_parse_posts_detects_table_under_any_file_name(name):
    assert get_texts(parse_file(build_csv(), name)) == get_texts(POSTS)


def test_parse_posts_skips_space_after_delimiter():
    assert get_texts(parse_file('id, text\n1, "well, hello"\n')) == ["well, hello"]


def test_parse_posts_detects_cp1252_after_long_ascii_prefix():
    rows = parse_file(("id,text\n" + "1,an ordinary day\n" * 8000 + "2,the café’s shut\n").encode("cp1252"))
    assert rows[-1].text == "the café’s shut"


@pytest.mark.parametrize("text", ["\U0001faea", "a\u200b", "donâ€™t", "Z̸̢a̷l̵g̶o̴ ░▒▓█" * 20, "蹲" * 40_000])
def test_parse_posts_reads_unusual_valid_utf8(text):
    assert get_texts(parse_file(f"id,text\n1,{text}\n")) == [text]


@pytest.mark.parametrize("text", ["né", "£50"])
def test_parse_posts_reads_tiny_cp1252_file(text):
    assert get_texts(parse_file(f"text\n{text}\n".encode("cp1252"))) == [text]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16-le"])
def test_parse_posts_detects_other_encodings(encoding):
    data = ("id,text\n" + "1,an ordinary day\n" * 50 + "2,thanks спасибо большое\n").encode(encoding)
    assert parse_file(data)[-1].text == "thanks спасибо большое"


def test_parse_posts_asks_for_encoding_of_damaged_utf8():
    data = "text\nI don’t know, it’s late\n".encode() + b"cut \xe2\x80\n" + "café\n".encode()
    with pytest.raises(AmbiguousInputError, match="--encoding"):
        parse_file(data)
    assert parse_file(data, encoding="utf-8")[0].text == "I don’t know, it’s late"


@pytest.mark.parametrize("encoding", ["klingon", "rot13", "utf-16"])
def test_parse_posts_rejects_invalid_encoding_option(encoding):
    with pytest.raises(AppError, match="encoding"):
        parse_file(build_csv(), encoding=encoding)


def test_parse_posts_reports_first_line_of_each_row():
    assert [post.line for post in parse_file('Export\n\nid,text\n1,"a\nb"\n\n2,c\n')] == [4, 7]


@pytest.mark.parametrize("length", [MAX_POST_CHARACTERS + 1, 140_000, MAX_ROW_CHARACTERS + 1])
def test_parse_posts_rejects_only_row_with_overlong_cell(length):
    rows = parse_file(f'id,text\n1,first\n2,"{"a" * length}"\n3,last\n')
    assert get_texts(rows) == ["first", None, "last"]
    assert rows[1].line == 3
    assert "100,000" in rows[1].reason


def test_parse_posts_keeps_post_at_length_limit():
    assert len(parse_file("id,text\n1," + "a" * MAX_POST_CHARACTERS)[0].text) == MAX_POST_CHARACTERS


@pytest.mark.parametrize("last", ["4,last", '4,"last"'])
def test_parse_posts_rejects_only_line_with_unmatched_quote(last):
    rows = parse_file(f'id,text\n1,first\n2,"secret words\n3,third\n{last}\n')
    assert get_texts(rows) == ["first", None, "third", "last"]
    assert [row.line for row in rows] == [2, 3, 4, 5]
    assert "line 3" in rows[1].reason
    assert "secret" not in rows[1].reason


def test_parse_posts_warns_when_stray_quotes_merge_rows():
    (post,) = parse_file('id,text\n1,"one\n2,two\n3,three"\n')
    assert "Lines 2 to 4" in post.warning


def test_parse_posts_raises_on_many_unclosed_quotes():
    with pytest.raises(AppError, match="never closed"):
        parse_file("id,text\n" + 'x","y\n' * 20_000)


def test_parse_posts_keeps_leading_quotation_in_unquoted_table():
    assert get_texts(parse_file('id\ttext\n1\t"Fine" she said\n', "posts.tsv")) == ['"Fine" she said']


def test_parse_posts_joins_extra_cells_into_last_text_column():
    assert get_texts(parse_file("id,text\n1,well, no, not really\n2,yes\n")) == ["well, no, not really", "yes"]
    assert get_texts(parse_file("text\nwell, no\nyes\nwell, comment\n")) == ["well, no", "yes", "well, comment"]


def test_parse_posts_rejects_row_with_shifted_cells():
    rows = parse_file("text,author\nwell, no,sam\nyes,kim\n")
    assert get_texts(rows) == [None, "yes"]
    assert "3 cells" in rows[0].reason


def test_parse_posts_keeps_empty_cell_and_rejects_missing_cell():
    assert get_texts(parse_file("id,text\n1,\n2\n3,hello\n")) == ["", None, "hello"]


def test_parse_posts_replaces_nul():
    assert get_texts(parse_file("id,text\n1,a\0b\n")) == ["a\ufffdb"]


def test_parse_posts_drops_rounded_ids():
    rows = parse_file("id;text\n9060000000000000123;a\n9.06E+17;b\n9,06E+17;c\n12.0;d\n1e5;e\n007;f\nNULL;g\n")
    assert [post.id for post in rows] == ["9060000000000000123", None, None, "12", "1e5", "007", None]
    assert "rounded" in rows[1].warning


@pytest.mark.parametrize("data", ["", " \n", "id,text\n"])
def test_parse_posts_raises_on_file_without_posts(data):
    with pytest.raises(AppError, match=r"empty|no posts"):
        parse_file(data)


def test_parse_posts_reads_plain_text_by_line():
    lines = ['"Well, no', "[deleted] is all it said, sadly", "message", "yes, comment"]
    assert get_texts(parse_file("\r\n\r\n".join(lines), "posts.txt")) == lines


@pytest.mark.parametrize("first", ["[12:01] sam: hello", "{hugs}", '"quoted"', "42"])
def test_parse_posts_does_not_take_plain_text_for_json(first):
    assert get_texts(parse_file(f"{first}\nsecond\n", "posts.txt")) == [first, "second"]


def test_parse_posts_reads_workbook_like_csv():
    rows = [[int(post_id), author, datetime.fromisoformat(time), text] for post_id, author, time, text in ROWS]
    rows[1][3] = rows[1][3].replace("\r", "_x000D_")
    data = build_workbook(Empty=[], Posts=[["March export"], [], HEADER, *rows])
    assert [replace(post, line=0) for post in parse_file(data)] == POSTS
    assert [post.line for post in parse_file(data)] == [4, 5]


def test_parse_posts_drops_workbook_id_over_fifteen_digits():
    rows = parse_file(build_workbook(Posts=[["id", "text"], [906000000000000123, "a"], ["906000000000000123", "b"]]))
    assert [post.id for post in rows] == [None, "906000000000000123"]


def test_parse_posts_reads_or_reports_every_sheet():
    data = build_workbook(Notes=[["Exported by hand"]], May=[["text"], ["a"]], June=[["body"], ["b"]])
    rows = parse_file(data, "book.xlsx")
    assert get_texts(rows) == ["a", "b", None]
    assert [post.source for post in rows[:2]] == ["book.xlsx/May", "book.xlsx/June"]
    assert "Notes was not read" in rows[2].reason


def test_parse_posts_rejects_formula_error_cell():
    assert get_texts(parse_file(build_workbook(Posts=[["id", "text"], [1, "#NAME?"], [2, "b"]]))) == [None, "b"]


def test_parse_posts_combines_date_and_time_columns():
    (post,) = parse_file("date,time,text\n2026-03-04,9:30 PM,a\n")
    assert post.created_at == datetime(2026, 3, 4, 21, 30, tzinfo=UTC)


CELLS = st.text(st.sampled_from('ab ,;\t"\r\né😀'), max_size=12)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(CELLS, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_parse_posts_round_trips_any_csv_cell(cells, delimiter):
    rows = parse_file(build_csv([["id", "text"], *enumerate(cells)], delimiter=delimiter))
    assert get_texts(rows) == cells
    assert not get_rejected_rows(rows)


@pytest.mark.parametrize("total_row", ["Total,,12", ",Total,12", "Grand total:,,", "TOTAL,2 posts,12"])
def test_parse_posts_rejects_total_row(total_row):
    assert get_texts(parse_file(f"id,text,likes\n1,Total,5\n2,b,7\n{total_row}\n")) == ["Total", "b", None]


def test_parse_posts_keeps_post_by_author_named_total():
    assert get_texts(parse_file("author,text\ntotal,help me\n")) == ["help me"]


@pytest.mark.parametrize("marker", ["[deleted]", "[removed]"])
def test_parse_posts_rejects_deleted_post_in_table(marker):
    assert get_texts(parse_file(f"id,text\n1,{marker}\n2,b\n")) == [None, "b"]


def test_parse_posts_reads_whole_of_very_long_header():
    names = [f"measurement_number_{index}" for index in range(12_000)]
    (post,) = parse_file(build_csv([[*names, "author", "text"], [*[0] * len(names), "sam", "hello"]]))
    assert (post.author, post.text, post.warning) == ("sam", "hello", None)


def test_parse_posts_raises_on_header_over_row_limit():
    with pytest.raises(AppError, match=r"Line 1: .* limit"):
        parse_file("a" * MAX_ROW_CHARACTERS + ",text\n1,hello\n")


def test_parse_posts_raises_on_too_many_columns():
    with pytest.raises(AppError, match="more columns than the limit"):
        parse_file("text" + ",a" * 100_000 + "\nhello\n")
