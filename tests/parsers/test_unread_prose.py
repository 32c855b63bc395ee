import io

import pytest

from app.parsers import AmbiguousInputError, ParseOptions, preview_file
from tests.support.files import build_jsonl, build_zip, get_texts, parse_file, parse_json

TABLE = "id,text,details\n1,Hello,It has been a hard week\n2,Bye,The weekend was no better\n"


def preview_interactively(data, name="posts.csv", **options):
    data = data.encode() if isinstance(data, str) else data
    return preview_file(io.BytesIO(data), name, ParseOptions(**options), is_interactive=True)


def test_preview_file_asks_about_unread_prose_when_interactive():
    with pytest.raises(AmbiguousInputError, match="'details'") as raised:
        preview_interactively(TABLE)
    assert raised.value.field == "extra_text_columns"
    assert [option.value for option in raised.value.options] == ["details", ""]


def test_preview_file_does_not_ask_about_unread_prose_by_default():
    assert get_texts(preview_file(io.BytesIO(TABLE.encode()), "posts.csv").rows) == ["Hello", "Bye"]


@pytest.mark.parametrize(("answer", "expected"), [("details", "Hello\n\nIt has been a hard week"), ("", "Hello")])
def test_preview_file_accepts_answer_about_unread_prose(answer, expected):
    post = preview_interactively(TABLE, extra_text_columns=answer).rows[0]
    assert (post.text, post.warning) == (expected, None)


def test_preview_file_offers_all_prose_columns_together():
    data = "text,before,after\nHello,the day was long,the night was longer\n"
    with pytest.raises(AmbiguousInputError) as raised:
        preview_interactively(data)
    rows = parse_file(data, extra_text_columns=raised.value.options[0].value)
    assert get_texts(rows) == ["Hello\n\nthe day was long\n\nthe night was longer"]


def test_preview_file_applies_answer_only_to_zip_member_with_that_column():
    data = build_zip({"a.csv": "text\nFirst\n", "b.csv": TABLE})
    rows = preview_interactively(data, "all.zip", extra_text_columns="details").rows
    assert get_texts(rows)[:2] == ["First", "Hello\n\nIt has been a hard week"]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("user_description", "I like to bake bread"),
        ("location", "the edge of the world"),
        ("edited_at", "Wed Mar 25 10:00 in the morning"),
        ("sentiment", "very negative"),
        ("clean", "what a fine day"),
        ("html", "<p>What a <b>fine</b> day!</p>"),
        ("reviewer", "Mary Ann Smith"),
    ],
)
def test_preview_file_does_not_ask_about_metadata_or_copies(column, value):
    assert get_texts(preview_interactively(f"text,{column}\nWhat a fine day!,{value}\n").rows) == ["What a fine day!"]


def test_parse_posts_names_unread_column_once():
    first, second = parse_file(TABLE)
    assert "'details'" in first.warning
    assert "hard week" not in first.warning
    assert second.warning is None


def test_parse_posts_raises_when_post_would_be_empty():
    with pytest.raises(AmbiguousInputError, match="--extra-text-columns: 'details'"):
        parse_file(TABLE + "3,,I cannot do this any more\n")


def test_parse_posts_screens_prose_of_empty_post_after_sample():
    data = build_jsonl(*[{"text": "a"}] * 300, {"text": "", "details": "I cannot do this any more"})
    post = parse_file(data, "posts.jsonl")[-1]
    assert post.text == "I cannot do this any more"
    assert "'details'" in post.warning


@pytest.mark.parametrize(
    ("document", "column"),
    [
        ([{"text": "a", "updates": [{"words": "it got worse since then"}]}], "'updates'"),
        ([{"text": "a", "comments": ["it got worse since then"]}], "'comments'"),
        ([{"heading": "it got worse since then", "posts": [{"text": "a"}]}], "'outer:heading'"),
        ({"posts": [{"text": "a"}], "opening": "it got worse since then"}, "'outer:opening'"),
        ([{"text": "a", "details": "今日はとても疲れました"}], "'details'"),
    ],
)
def test_parse_posts_names_unread_prose_in_json(document, column):
    assert column in parse_json(document)[0].warning


def test_parse_posts_accepts_extra_column_that_first_appears_after_sample():
    data = build_jsonl(*[{"text": "a"}] * 300, {"text": "b", "details": "more words"})
    assert parse_file(data, "posts.jsonl", extra_text_columns="details")[-1].text == "b\n\nmore words"
