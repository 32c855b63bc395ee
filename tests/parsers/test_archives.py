import bz2
import gzip
import io
import lzma
import tracemalloc
from compression import zstd

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import AppError, TooLargeError
from app.parsers import AmbiguousInputError, IncomingPost, limits, parse_posts
from tests.support.files import build_jsonl, build_workbook, build_zip, get_texts, parse_file

TEXTS = [f"post number {number}" for number in range(300)]
TABLE = "\n".join(["text", *TEXTS]).encode()
COMPRESSORS = {
    "gzip": gzip.compress,
    "zstd": zstd.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda data: build_zip({"posts.csv": data}),
    "gzip in zip": lambda data: build_zip({"posts.csv.gz": gzip.compress(data)}),
    "zip in gzip": lambda data: gzip.compress(build_zip({"posts.csv": data})),
}


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_parse_posts_detects_compression_from_content(kind):
    assert get_texts(parse_file(COMPRESSORS[kind](TABLE), "upload")) == TEXTS


@pytest.mark.parametrize("kind", COMPRESSORS)
def test_parse_posts_rejects_truncated_archive_before_first_post(kind):
    with pytest.raises(AppError, match="cut off or damaged"):
        next(parse_posts(io.BytesIO(COMPRESSORS[kind](TABLE)[:-30]), "upload"))


def test_parse_posts_reads_zstd_with_two_gigabyte_window():
    frame = b"\x28\xb5\x2f\xfd\x00\xa8"  # no stated size, a window of 2**31 bytes
    last_raw_block = (len(TABLE) << 3 | 1).to_bytes(3, "little")
    assert get_texts(parse_file(frame + last_raw_block + TABLE, "dump.zst")) == TEXTS


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS.values()])
def test_parse_posts_applies_size_limit_to_decompressed_bytes(compress, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", len(TABLE) - 1)
    with pytest.raises(TooLargeError, match="1 GB"):
        next(parse_posts(io.BytesIO(compress(TABLE)), "upload"))


def test_parse_posts_rejects_too_many_compression_layers():
    data = TABLE
    for _ in range(4):
        data = gzip.compress(data)
    with pytest.raises(TooLargeError, match="layers"):
        parse_file(data)


def test_parse_posts_gives_each_zip_member_its_own_source():
    members = {
        "a.csv": "id,text\n1,a\n",
        "more/b.jsonl": build_jsonl({"id": 1, "body": "b"}, {"id": 2}),
        "c.xlsx": build_workbook(Posts=[["text"], ["c"]]),
        "users.csv": "id,name\n1,sam\n",
        "README.txt": "About this export",
        "__MACOSX/._a.csv": b"\0\5\x16\7",
        "photo.jpg": b"\xff\xd8\xff",
    }
    rows = parse_file(build_zip(members), "all.zip")
    assert get_texts(rows) == ["a", "b", None, "c", None]
    assert [post.source for post in rows[:2]] == ["all.zip/a.csv", "all.zip/more/b.jsonl"]
    assert rows[2].reason.startswith("more/b.jsonl: ")
    assert rows[4].reason.startswith("users.csv was not read")


def test_parse_posts_raises_question_about_later_member_before_first_post():
    data = build_zip({"a.csv": "text\na\n", "b.csv": "body,comment\nb,a note\n"})
    with pytest.raises(AmbiguousInputError, match=r"b\.csv"):
        next(parse_posts(io.BytesIO(data), "all.zip"))
    assert get_texts(parse_file(data, text_column="body")) == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"%PDF-1.7\n", "PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "not a table"),
        (b"<!DOCTYPE html><p>Sign in</p>", "web page"),
        (build_zip({"photo.jpg": b"x"}), "holds no CSV"),
        (build_zip({"xl/workbook.xml": "<"}), "workbook is cut off or damaged"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parse_posts_names_unsupported_file_type(data, cause):
    with pytest.raises(AppError, match=cause):
        parse_file(data, "upload")


@pytest.mark.parametrize("start", [b"", b"id,text\n1,", b'{"text": "a"}\n{"text": "'])
def test_parse_posts_rejects_endless_line_in_bounded_memory(start):
    data = zstd.compress(start) + zstd.compress(b"a" * 2**20) * 100
    tracemalloc.start()
    try:
        rows = parse_file(data, "upload")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "limit" in rows[-1].reason
    assert peak < 50 * 2**20


SAMPLES = [
    b'id,date,text\n1,03/25/2026,"a, b"\n2,2026-03-04,caf\xc3\xa9\n',
    b'{"data": [{"id": "1", "text": "a", "note_tweet": {"text": "b"}}], "includes": {"users": [{"id": 1}]}}',
    build_jsonl({"id": 1, "text": "a", "replies": [{"text": "b"}]}, {"author": {"name": "sam"}, "text": "c"}).encode(),
    build_zip({"a.csv": "text\na\n", "b.txt": "b"}),
    gzip.compress(b"text\na\n", mtime=0),
    build_workbook(Posts=[["id", "text"], [1, "a"]]),
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, len(SAMPLES) - 1), st.integers(0, 5_000), st.integers(0, 3), st.binary(max_size=3))
def test_parse_posts_yields_storable_rows_or_raises_on_corrupt_file(sample, offset, removed, added):
    data = SAMPLES[sample]
    offset %= len(data)
    try:
        rows = parse_file(data[:offset] + added + data[offset + removed :], "upload")
    except AppError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert all(b"\0" not in (row.text if isinstance(row, IncomingPost) else row.reason).encode() for row in rows)


def test_parse_posts_reads_unknown_extension_only_as_sole_zip_member():
    assert get_texts(parse_file(build_zip({"posts.dat": "text\na\n"}))) == ["a"]
    _, rejected = parse_file(build_zip({"a.csv": "text\na\n", "b.log": "b"}))
    assert rejected.reason.startswith("b.log was not read")
