import json

import pytest

from app.core.errors import AppError, TooLargeError
from app.parsers import AmbiguousInputError
from app.parsers.limits import MAX_ROW_CHARACTERS
from tests.support.files import build_jsonl, get_texts, parse_file, parse_json

POSTS = [{"id": 1, "text": " one\r\n"}, {"id": "2", "text": "twø 😀"}]
SHAPES = {
    "lines": build_jsonl(*POSTS),
    "lines from Windows": build_jsonl(*POSTS).replace("\n", "\r\n\r\n").encode("utf-16"),
    "joined files": "".join(json.dumps(post) for post in POSTS),
    "array": json.dumps(POSTS),
    "array with a mark": json.dumps(POSTS, indent=2, ensure_ascii=False).encode("utf-8-sig"),
    "array, an object a line": "[\n" + "".join(json.dumps(post) + ",\n" for post in POSTS) + "]",
    "indented objects": "\n".join(json.dumps(post, indent=2) for post in POSTS),
    "wrapper": json.dumps({"count": 2, "users": [{"name": "sam"}], "posts": POSTS}, indent=2),
    "unknown wrapper": json.dumps({"export": {"march": POSTS}}),
    "pages": build_jsonl(*({"data": [post]} for post in POSTS)),
    "threads": json.dumps([{"topic": 7, "posts": POSTS}]),
    "replies": json.dumps([POSTS[0] | {"replies": POSTS[1:]}]),
    "each in an object": json.dumps([{"post": post} for post in POSTS]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_parse_posts_reads_each_json_shape(shape):
    assert [(post.id, post.text) for post in parse_file(SHAPES[shape], "export")] == [
        ("1", " one\r\n"),
        ("2", "twø 😀"),
    ]


def test_parse_posts_reads_single_object_as_one_post():
    assert get_texts(parse_json({"text": "alone", "tags": [{"text": "a tag"}]})) == ["alone"]


def test_parse_posts_reads_array_of_strings():
    assert get_texts(parse_json(["a", "b"])) == ["a", "b"]


def test_parse_posts_maps_nested_keys_as_columns():
    (post,) = parse_json([{"text": "a", "author": {"id": 5, "name": "sam"}}])
    assert (post.author, post.author_id) == ("sam", "5")


def test_parse_posts_asks_for_unknown_text_key():
    posts = {"rows": [{"entry": {"words": "hello"}}]}
    with pytest.raises(AmbiguousInputError, match=r"entry\.words"):
        parse_json(posts)
    assert get_texts(parse_json(posts, text_column="entry.words")) == ["hello"]


def test_parse_posts_keeps_empty_text_and_rejects_missing_text():
    values = [
        {"text": ""},
        {"text": "😀"},
        {"id": 3, "text": None},
        {"id": 4},
        {"id": 5, "text": [True]},
        6,
        {"text": 7},
    ]
    rows = parse_file(build_jsonl(*values))
    assert get_texts(rows) == ["", "😀", None, None, None, None, "7"]
    assert [row.id for row in rows[2:5]] == ["3", "4", "5"]


def test_parse_posts_replaces_nul_and_lone_surrogates():
    for data in (build_jsonl, lambda *values: json.dumps(values)):
        post, _ = parse_file(data({"id": "\udc00", "author": "a\0", "text": "a\0b\ud83dc"}, {"text": "b"}))
        assert (post.id, post.author, post.text) == ("\ufffd", "a\ufffd", "a\ufffdb\ufffdc")


def test_parse_posts_keeps_numeric_ids_exact():
    rows = parse_file('[{"id": 123456789012345678901234, "text": "a"}, {"id": 9.06e17, "text": "b"}]')
    assert [post.id for post in rows] == ["123456789012345678901234", None]


@pytest.mark.parametrize(
    "invalid_line", ['{"text": "secret', "secret", '{"id": 1,', "[" * 5000, f'{{"id": {"1" * 5000}}}']
)
@pytest.mark.parametrize("line", [2, 3])
def test_parse_posts_rejects_only_invalid_json_line(invalid_line, line):
    lines = ['{"text": "a"}', '{"text": "b"}']
    lines.insert(line - 1, invalid_line)
    rows = parse_file("\n".join(lines), "posts.jsonl")
    assert rows[line - 1].line == line
    assert "secret" not in rows.pop(line - 1).reason
    assert get_texts(rows) == ["a", "b"]


def test_parse_posts_rejects_only_invalid_first_line():
    assert get_texts(parse_file('{"text": "cut\n{"text": "a"}\n', "posts.jsonl")) == [None, "a"]


def test_parse_posts_reports_line_of_each_array_item():
    assert [post.line for post in parse_json({"posts": POSTS})] == [3, 7]


@pytest.mark.parametrize("cut", [1, 2, 12, 30])
def test_parse_posts_raises_on_truncated_document(cut):
    with pytest.raises(AppError, match=r"cut off.* line \d+"):
        parse_file(json.dumps({"posts": POSTS * 200}, indent=1)[:-cut])


def test_parse_posts_names_line_of_syntax_error():
    with pytest.raises(AppError, match="not valid at line 3"):
        parse_file('[\n{"text": "a"},\n{"text": secret},\n{"text": "c"}\n]')


def test_parse_posts_enforces_nesting_limit():
    deep = '{"text": "a", "x": ' + "[" * 100 + "]" * 100 + "}"
    rows = parse_file(f'[{deep}, {{"text": "b"}}]')
    assert get_texts(rows) == [None, "b"]
    assert "100 levels" in rows[0].reason
    for start in ("[", '{"a":'):
        with pytest.raises(TooLargeError, match="100 levels"):
            parse_file(start * 200_000, "posts.json")


@pytest.mark.parametrize("name", ["posts.jsonl", "posts"])
def test_parse_posts_rejects_only_overlong_line(name):
    huge = {"text": "a" * MAX_ROW_CHARACTERS}
    assert get_texts(parse_file(build_jsonl(huge, {"text": "b"}, huge, {"text": "c"}), name)) == [None, "b", None, "c"]


def test_parse_posts_raises_on_endless_string():
    with pytest.raises(TooLargeError, match="5,000,000"):
        parse_file('[{"text": "' + "a" * 3 * MAX_ROW_CHARACTERS)


def test_parse_posts_reads_document_larger_than_window():
    rows = parse_json({"posts": [{"id": number, "text": "a" * 9_000} for number in range(1_500)]})
    assert [(post.id, post.line) for post in rows] == [(str(number), 3 + 4 * number) for number in range(1_500)]


@pytest.mark.parametrize(
    "fields",
    [
        {"text": ["I feel ", {"type": "bold", "text": "very"}, " low"]},
        {"content": [{"type": "text", "text": "I feel "}, {"type": "text", "text": "very low"}]},
        {"message": {"body": "I feel very low", "fragments": [{"text": "I feel "}, {"text": "very low"}]}},
        {"message": {"runs": [{"text": "I feel "}, {"text": "very low"}]}},
        {"content": {"rendered": "<p>I feel very low</p>"}},
    ],
)
def test_parse_posts_joins_fragmented_text_into_one_post(fields):
    (post,) = parse_json({"items": [{"id": 1, "author": "sam"} | fields]})
    assert (post.text, post.id, post.author, post.warning) == ("I feel very low", "1", "sam", None)


def test_parse_posts_reads_list_of_posts_under_singular_key():
    assert get_texts(parse_json({"content": [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]})) == ["a", "b"]


@pytest.mark.parametrize("wrap", [dict, lambda thread: [thread]])
def test_parse_posts_reads_opening_post_beside_its_comments(wrap):
    thread = {"submission": {"id": 1, "text": "a"}, "comments": [{"id": 2, "text": "b"}]}
    assert get_texts(parse_json(wrap(thread))) == ["a", "b"]


def test_parse_posts_reads_posts_keyed_by_id():
    posts = {"k1": {"author": "sam", "text": "a"}, "k2": {"author": "kim", "text": "b"}}
    assert get_texts(parse_json(posts)) == ["a", "b"]


def test_parse_posts_sets_parent_id_of_nested_replies():
    thread = {"id": 1, "text": "a", "replies": [{"id": 2, "text": "b", "replies": [{"id": 3, "text": "c"}]}]}
    assert [post.parent_id for post in parse_json([thread])] == [None, "1", "2"]


def test_parse_posts_reads_mattermost_post_with_replies():
    post = {"user": "sam", "message": "a", "create_at": 1774445400000, "replies": [{"user": "kim", "message": "b"}]}
    rows = parse_file(build_jsonl(*[{"type": "post", "post": post}] * 2), "export.jsonl")
    assert [(row.author, row.text) for row in rows] == [("sam", "a"), ("kim", "b")] * 2
