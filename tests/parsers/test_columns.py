import io
import json
from dataclasses import asdict, replace

import click
import pytest
from click.testing import CliRunner

from app.core.errors import AppError
from app.parsers import AmbiguousInputError, IncomingPost, ParseOptions, add_parse_options, parse_posts, preview_file
from tests.support.files import build_jsonl, get_texts, parse_file


def get_question(data, name="posts.csv"):
    with pytest.raises(AmbiguousInputError) as raised:
        preview_file(io.BytesIO(data.encode()), name)
    return raised.value


@pytest.mark.parametrize("name", ["text", "Body", "content", "post", "message", "comment", "statement", "tweet_text"])
def test_parse_posts_detects_common_text_column_names(name):
    assert get_texts(parse_file(f"score,{name}\n3,hello\n")) == ["hello"]


def test_parse_posts_maps_each_field_from_its_column():
    (post,) = parse_file(
        "text,source,id,author,author_id,thread,url,reported,label\nhi,forum,1,sam,u1,t1,https://example.org/1,Yes,none"
    )
    assert post == IncomingPost(
        "hi", "forum", "1", "sam", "u1", "t1", None, "https://example.org/1", True, 2, None, "none"
    )


def test_parse_posts_takes_source_from_row_then_option_then_file_name():
    data = "source,text\nforum,a\n,b\n"
    assert [post.source for post in parse_file(data, "exports/march.csv")] == ["forum", "march.csv"]
    assert [post.source for post in parse_file(data, source="chat")] == ["forum", "chat"]


def test_parse_posts_drops_invalid_field_and_keeps_post():
    (post,) = parse_file(f"id,url,text\n{'9' * 300},javascript:alert(1),hello\n")
    assert (post.text, post.id, post.url) == ("hello", None, None)
    assert "255" in post.warning
    assert "link" in post.warning


def test_parse_posts_asks_between_two_text_columns():
    data = "id,body,comment\n1,the post,a note\n"
    question = get_question(data)
    assert (question.field, [option.value for option in question.options]) == ("text_column", ["body", "comment"])
    assert "--text-column" in str(question)
    assert get_texts(parse_file(data, text_column="Comment")) == ["a note"]


def test_parse_posts_ignores_numeric_column_with_text_name():
    assert get_texts(parse_file("post,comment,body\n12,3,hello\n")) == ["hello"]


def test_parse_posts_asks_for_unknown_text_column():
    data = "nr,beitrag,art\n1,hello there,comment\n2,good night,comment\n"
    assert [option.value for option in get_question(data).options] == ["nr", "beitrag", "art"]
    assert get_texts(parse_file(data, text_column="beitrag")) == ["hello there", "good night"]


def test_parse_posts_keeps_first_row_of_headerless_table():
    data = "1,a private matter,comment\n2,another one,comment\n"
    assert "private" not in str(get_question(data))
    assert get_texts(parse_file(data, text_column="2")) == ["a private matter", "another one"]
    assert get_texts(parse_file("hello there\nwell, no\nbye\n")) == ["hello there", "well, no", "bye"]


def test_parse_posts_uses_header_line_option():
    assert get_texts(parse_file("id,text\nid,body\n1,a\n", header_line=2)) == ["a"]
    assert get_texts(parse_file("text\na\n", header_line=0)) == ["text", "a"]


def test_parse_posts_lists_columns_when_selected_one_is_missing():
    with pytest.raises(AppError, match=r"no column 'words'.*'id', 'text'"):
        parse_file("id,text\n1,a\n", text_column="words")


def test_parse_posts_ignores_column_set_to_empty_name():
    assert parse_file("id,text\n1,a\n", id_column="")[0].id is None


def test_parse_posts_prepends_title_to_body():
    assert get_texts(parse_file("title,body\nHelp,please\nTired,\n")) == ["Help\n\nplease", "Tired"]


def test_parse_posts_omits_repeated_thread_title():
    assert get_texts(parse_file("title,body\nHelp,please\nHelp,we are here\n")) == ["please", "we are here"]


def test_parse_posts_prepends_title_to_text_column():
    assert get_texts(parse_file("title,text\nHelp,please\n")) == ["Help\n\nplease"]
    assert get_texts(parse_file("title,text\nHelp,please\n", title_column="")) == ["please"]


def test_parse_posts_maps_keys_that_first_appear_after_sample():
    rows = parse_file(
        build_jsonl(*[{"text": "a"}] * 300, {"body": "b", "author": "sam", "reported": True}), "posts.jsonl"
    )
    assert (rows[-1].text, rows[-1].author, rows[-1].reported) == ("b", "sam", True)


def test_preview_file_returns_options_that_give_same_posts():
    file = io.BytesIO(("Post ID;Message;Date\n" + "1;hello;25/03/2026\n2;bye;03/04/2026\n" * 10).encode())
    preview = preview_file(file, "posts.csv")
    assert (preview.title, preview.columns, len(preview.rows)) == ("CSV table", ["Post ID", "Message", "Date"], 8)
    assert (preview.choices.text_column, preview.choices.author_column, preview.choices.day_first) == (
        "Message",
        "",
        True,
    )
    resolved_options = ParseOptions(**json.loads(json.dumps(asdict(preview.choices))))
    assert list(parse_posts(file, "posts.csv", resolved_options)) == list(parse_posts(file, "posts.csv"))
    assert not file.closed


def test_add_parse_options_passes_parse_options():
    @click.command()
    @click.argument("name")
    @add_parse_options
    def command(name, parse_options):
        received.append((name, parse_options))

    received = []
    CliRunner().invoke(command, ["a"])
    CliRunner().invoke(command, ["b", "--month-first", "--text-column", "words"])
    assert received == [("a", ParseOptions()), ("b", replace(ParseOptions(), day_first=False, text_column="words"))]


def test_parse_posts_does_not_take_data_row_for_header():
    assert get_texts(parse_file("1,a b,bot,x\n2,c d,user,message\n3,e f,bot,x\n", text_column="2")) == [
        "a b",
        "c d",
        "e f",
    ]
    assert get_texts(parse_file("sam,help me\nkim,hello\n", text_column="2")) == ["help me", "hello"]
    lines = ["first", "second", "post, comment", "third", "fourth"]
    assert get_texts(parse_file("\n".join(lines), "posts.txt")) == lines


def test_parse_posts_asks_when_text_column_is_empty_beside_prose():
    assert get_question("text,entry\n,what I really wrote\n").field == "text_column"


def test_parse_posts_prefers_comment_id_to_post_id():
    assert parse_file("post_id,comment_id,comment\n1,2,hello\n")[0].id == "2"


@pytest.mark.parametrize("header", ["Post Title,Post Text", "Review Title,Review Text", "subject,message"])
def test_parse_posts_screens_title_of_post_without_body(header):
    assert get_texts(parse_file(f"{header}\nI need help,\nSoup,Add salt\n")) == ["I need help", "Soup\n\nAdd salt"]


def test_parse_posts_screens_unique_title_among_repeated_ones():
    rows = parse_file("title,body\nHelp,a\nHelp,b\nGoodbye,c\nHelp,\n")
    assert get_texts(rows) == ["a", "b", "Goodbye\n\nc", "Help"]


@pytest.mark.parametrize("marker", ["\\N", "N/A", "NULL", "nan", "<NA>", "-", "[deleted]"])
def test_parse_posts_treats_null_marker_as_no_author(marker):
    (post,) = parse_file(f"author,author_id,source,text\n{marker},{marker},{marker},hello\n")
    assert (post.author, post.author_id, post.source) == (None, None, "posts.csv")


def test_parse_posts_keeps_label_that_looks_like_null_marker():
    assert parse_file("text,label\nhello,None\n")[0].label == "None"


@pytest.mark.parametrize(
    "header",
    [
        "cid,uniqueId,createTimeISO",
        "comment_id,nickname,create_time",
        "tweet_id,name,tweet_created",
        "message_id,creator.name,created_date",
        "id,from,date_unixtime",
    ],
)
def test_parse_posts_maps_exporter_column_names(header):
    (post,) = parse_file(f"{header},text\n7,sam,2026-03-25T10:00:00Z,hello\n")
    assert (post.id, post.author, post.created_at.day) == ("7", "sam", 25)


def test_parse_posts_maps_numeric_unique_id_to_id():
    (post,) = parse_file("Unique ID,text\n17,hello\n")
    assert (post.id, post.author) == ("17", None)


def test_parse_posts_maps_parent_attachments_and_report_reason():
    (post,) = parse_file("id,parent_id,attachment_count,report_reason,text\n2,1,3,Worried about them,hello\n")
    assert (post.parent_id, post.attachment_count, post.report_reason) == ("1", 3, "Worried about them")
    assert post.reported


def test_parse_posts_counts_listed_attachments():
    rows = parse_file(build_jsonl({"text": "a", "attachments": [{}, {}]}, {"text": "b", "attachments": "a.png, b.png"}))
    assert [post.attachment_count for post in rows] == [2, 2]


def test_incoming_post_with_report_reason_is_reported():
    assert IncomingPost("hello", report_reason="spam").reported


def test_preview_file_shows_sample_values_of_headerless_table():
    options = get_question("1,first words\n2,more words\n").options
    assert options[1] == ("2", "Column 2: “first words”, “more words”")


def test_add_parse_options_adds_sample_values_to_headerless_question():
    @click.command()
    @add_parse_options
    def command(parse_options):
        parse_file("1,first words\n2,more words\n")

    assert "first words" in str(CliRunner().invoke(command).exception)
