"""Each supported export: no word of a post is lost, and its author and date are found."""

import csv
import html
import io
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.csv_export import iter_csv_chunks
from app.core.errors import AppError
from app.parsers import IncomingPost
from tests.parsers.builders import build_ods, build_parquet
from tests.support.files import build_jsonl, build_workbook, build_zip, get_texts, parse_file, parse_json

CREATED_AT = datetime(2026, 3, 25, 13, 30, tzinfo=UTC)
ISO_TIME = "2026-03-25T13:30:00Z"
UNIX_TIME = int(CREATED_AT.timestamp())
X_TIME = "Wed Mar 25 13:30:00 +0000 2026"


def build_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def escape_entities(text):
    return html.escape(text, quote=False)


def escape_like_meta(text):
    return text.encode().decode("latin-1")


def build_table_rows(first, second):
    return [["Post Title", "Post Text", "author", "date"], [first, second, "sam", ISO_TIME]]


def build_x_script(name, items):
    return f"window.YTD.{name}.part0 = {json.dumps(items, indent=2)}"


def build_x_archive(first, second):
    tweet = {"id_str": "1", "full_text": f"{escape_entities(first)} start… https://t.co/a", "created_at": X_TIME}
    note = {"noteTweetId": "2", "createdAt": ISO_TIME, "core": {"text": escape_entities(f"{first} start {second}")}}
    return build_zip(
        {
            "data/account.js": build_x_script("account", [{"account": {"username": "sam", "accountId": "5"}}]),
            "data/note-tweet.js": build_x_script("note_tweet", [{"noteTweet": note}]),
            "data/tweets.js": build_x_script("tweets", [{"tweet": tweet}]),
        }
    )


def build_slack_export(*messages):
    members = {"users.json": [{"id": "U1", "name": "sam"}], "channels.json": [{"id": "C1", "name": "general"}]}
    members["general/2026-03-25.json"] = [{"type": "message", "user": "U1"} | message for message in messages]
    return build_zip({name: json.dumps(value) for name, value in members.items()})


def build_telegram_message(message_id, text, **fields):
    dates = {"date": "2026-03-25T08:30:00", "date_unixtime": str(UNIX_TIME)}
    return {"id": message_id, "type": "message", "from": "sam", "from_id": "user5", "text": text} | dates | fields


def build_discord_message(**fields):
    return {"id": "3", "timestamp": ISO_TIME, "content": "", "author": {"name": "sam", "isBot": False}} | fields


def build_zeeschuimer_line(platform, item):
    return build_jsonl(
        {"item_id": "1", "timestamp_collected": 1780000000000, "source_platform": platform, "data": item}
    )


def build_jetstream_commit(text):
    return {"collection": "app.bsky.feed.post", "rkey": "k", "record": {"text": text, "createdAt": ISO_TIME}}


# Each builder writes one post by "sam" at CREATED_AT, with its words in two parts. A dict or list is saved as JSON.
EXPORT_BUILDERS = {
    "csv": lambda a, b: build_csv(*build_table_rows(a, b)),
    "xlsx": lambda a, b: build_workbook(Posts=build_table_rows(a, b)),
    "ods": lambda a, b: build_ods(build_table_rows(a, b)),
    "parquet": lambda a, b: build_parquet(build_table_rows(a, b)),
    "plain text": lambda a, b: f"note {a} {b}".replace("\n", " "),
    "json fragments": lambda a, b: [{"author": "sam", "date": ISO_TIME, "text": [f"{a} ", {"text": b}]}],
    "reddit": lambda a, b: [
        {"author": "sam", "created_utc": UNIX_TIME, "title": escape_entities(a), "selftext": escape_entities(b)}
    ],
    "reddit data request": lambda a, b: build_csv(
        ["id", "permalink", "date", "ip", "subreddit", "gildings", "title", "url", "body"],
        ["p1", "https://example.org/comments/p1/", "2026-03-25 13:30:00 UTC", "", "club", 0, a, "", b],
    ),
    "x api retweet": lambda a, b: {
        "data": [
            {
                "id": "2",
                "author_id": "5",
                "created_at": ISO_TIME,
                "text": "RT @kim: …",
                "referenced_tweets": [{"type": "retweeted", "id": "1"}],
            }
        ],
        "includes": {
            "users": [{"id": "5", "username": "sam"}],
            "tweets": [{"id": "1", "text": "…", "note_tweet": {"text": escape_entities(f"{a} {b}")}}],
        },
    },
    "x v1 retweet": lambda a, b: [
        {
            "id_str": "2",
            "text": "RT @kim: …",
            "created_at": X_TIME,
            "user": {"screen_name": "sam"},
            "retweeted_status": {"text": "…", "extended_tweet": {"full_text": escape_entities(f"{a} {b}")}},
        }
    ],
    "x archive": build_x_archive,
    "twarc-csv": lambda a, b: build_csv(
        ["id", "created_at", "text", "source", "author.username", "author.description", "__twarc.version"],
        [1, ISO_TIME, escape_entities(f"{a} {b}").replace("\n", "\\n"), "Twitter Web App", "sam", "I like to bake", 2],
    ),
    "snscrape": lambda a, b: [
        {
            "id": 1,
            "date": ISO_TIME,
            "rawContent": escape_entities(f"{a} {b}"),
            "user": {"username": "sam"},
            "source": '<a href="https://example.org">Twitter for iPad</a>',
        }
    ],
    "mastodon": lambda a, b: [
        {"created_at": ISO_TIME, "account": {"acct": "sam"}, "spoiler_text": a, "content": f"<p>{html.escape(b)}</p>"}
    ],
    "mastodon archive": lambda a, b: {
        "orderedItems": [{"actor": "sam", "published": ISO_TIME, "object": {"summary": a, "content": html.escape(b)}}]
    },
    "jetstream v1": lambda a, b: build_jsonl({"did": "sam", "commit": build_jetstream_commit(f"{a} {b}")}),
    "jetstream v2": lambda a, b: build_jsonl(
        {"$type": "message", "payload": {"seq": 1, "did": "sam"} | build_jetstream_commit(f"{a} {b}")}
    ),
    "bluesky feed": lambda a, b: {
        "feed": [
            {
                "post": {"uri": "at://did:plc:a/app.bsky.feed.post/k", "author": {"handle": "sam"}}
                | {"record": {"text": f"{a} {b}", "createdAt": ISO_TIME}}
            }
        ]
    },
    "discord": lambda a, b: {
        "messages": [build_discord_message(forwardedMessage={"content": a}, embeds=[{"fields": [{"value": b}]}])]
    },
    "discord data package": lambda a, b: build_csv(
        ["ID", "Timestamp", "Contents", "Attachments"], [1, "2026-03-25 13:30:00.000000+00:00", f"{a} {b}", ""]
    ),
    "youtube api": lambda a, b: {
        "items": [
            {
                "snippet": {"authorDisplayName": "sam", "publishedAt": ISO_TIME}
                | {"textDisplay": f"{html.escape(a)}<br>{html.escape(b)}"}
            }
        ]
    },
    "youtube-comment-downloader": lambda a, b: build_jsonl(
        {"cid": "a", "text": f"{a} {b}", "time": "2 days ago", "author": "sam", "time_parsed": float(UNIX_TIME)}
    ),
    "yt-dlp": lambda a, b: {
        "title": "A video about baking bread",
        "comments": [{"text": f"{a} {b}", "author": "sam", "timestamp": UNIX_TIME, "author_is_uploader": False}],
    },
    "youtube takeout": lambda a, b: build_csv(
        ["Comment ID", "Channel ID", "Comment Create Timestamp", "Video ID", "Comment Text"],
        ["a", "UC1", ISO_TIME, "v", f"{json.dumps({'text': f'{a} '})},{json.dumps({'text': b})}"],
    ),
    "chat-downloader": lambda a, b: [
        {"message": f"{a} {b}", "message_id": "a", "timestamp": UNIX_TIME * 10**6, "author": {"name": "sam"}}
    ],
    "google chat": lambda a, b: {
        "messages": [
            {"creator": {"name": "sam"}, "text": f"{a} {b}"}
            | {"created_date": "Wednesday, March 25, 2026 at 1:30:00\u202fPM UTC"}
        ]
    },
    "telegram": lambda a, b: {"id": 9, "messages": [build_telegram_message(1, [f"{a} ", {"type": "bold", "text": b}])]},
    "slack": lambda a, b: build_slack_export(
        {"ts": f"{UNIX_TIME}.000000", "text": escape_entities(a), "attachments": [{"text": escape_entities(b)}]}
    ),
    "discourse": lambda a, b: {
        "post_stream": {
            "posts": [{"username": "sam", "created_at": ISO_TIME, "post_number": 1, "cooked": html.escape(b)}]
        },
        "title": a,
    },
    "discourse user archive": lambda a, b: build_csv(
        ["categories", "post_raw", "post_cooked", "created_at"],
        ["General", f"{a} {b}", f"<p>{html.escape(a)} {html.escape(b)}</p>", "2026-03-25 13:30:00 UTC"],
    ),
    "twitch": lambda a, b: {
        "comments": [
            {"created_at": ISO_TIME, "commenter": {"name": "sam"}}
            | {"message": {"body": f"{a} {b}", "fragments": [{"text": a}, {"text": f" {b}"}]}}
        ]
    },
    "matrix": lambda a, b: {
        "messages": [{"sender": "sam", "origin_server_ts": UNIX_TIME * 1000, "content": {"body": f"{a} {b}"}}]
    },
    "messenger": lambda a, b: {
        "messages": [
            {"sender_name": "sam", "timestamp_ms": UNIX_TIME * 1000}
            | {"content": escape_like_meta(a), "share": {"share_text": escape_like_meta(b)}}
        ]
    },
    "facebook post": lambda a, b: [
        {"timestamp": UNIX_TIME, "data": [{"post": escape_like_meta(a)}, {"update_timestamp": 1}]}
        | {"attachments": [{"data": [{"media": {"description": escape_like_meta(b)}}]}]}
    ],
    "facebook comment": lambda a, b: {
        "comments_v2": [
            {"timestamp": UNIX_TIME, "data": [{"comment": {"comment": escape_like_meta(f"{a} {b}"), "author": "sam"}}]}
        ]
    },
    "instagram post": lambda a, b: [
        {"title": escape_like_meta(a)}
        | {"media": [{"uri": "a.jpg", "creation_timestamp": UNIX_TIME, "title": escape_like_meta(b)}]}
    ],
    "instagram localized comment": lambda a, b: {
        "comments_reels_comments": [
            {
                "string_map_data": {
                    "Kommentar": {"value": escape_like_meta(f"{a} {b}")},
                    "Zeit": {"timestamp": UNIX_TIME},
                }
            }
        ]
    },
    "whatsapp android": lambda a, b: f"25/03/2026, 13:30 - sam: {a}\n{b}\n",
    "whatsapp ios": lambda a, b: f"[3/25/26, 1:30:00\u202fPM] sam: {a}\r\n{b}\r\n",
    "zeeschuimer x": lambda a, b: build_zeeschuimer_line(
        "twitter.com",
        {
            "rest_id": "1",
            "core": {"user_results": {"result": {"legacy": {"screen_name": "sam"}}}},
            "note_tweet": {"note_tweet_results": {"result": {"text": escape_entities(f"{a} {b}")}}},
            "legacy": {"full_text": "…", "created_at": X_TIME},
        },
    ),
    "zeeschuimer tiktok": lambda a, b: build_zeeschuimer_line(
        "tiktok.com",
        {"desc": a, "createTime": UNIX_TIME, "author": {"uniqueId": "sam"}, "stickersOnItem": [{"stickerText": [b]}]},
    ),
    "zeeschuimer threads": lambda a, b: build_zeeschuimer_line(
        "threads.net",
        {"code": "a", "caption": {"text": f"{a} {b}"}, "taken_at": UNIX_TIME, "user": {"username": "sam"}},
    ),
}
FORMATS_WITHOUT_AUTHOR = {
    *("reddit data request", "discord data package", "youtube takeout", "discourse user archive"),
    *("facebook post", "instagram post", "instagram localized comment"),
}
CONVERTED_FORMATS = {"xlsx", "ods", "parquet"}  # Each example starts a process.

WORDS = st.one_of(
    st.text(st.characters(categories=("L", "Nd", "So"), max_codepoint=0x1FAFF), min_size=1, max_size=8),
    st.sampled_from(["don’t", "<3", "<b>", "R&D", "&amp;", '"so"', "a,b", "x;y", "@kim", "{", "]", "note:", "🫪"]),
)
SENTENCES = st.lists(st.tuples(st.sampled_from(" \n"), WORDS), min_size=1, max_size=12).map(
    lambda pairs: "so" + "".join(separator + word for separator, word in pairs)
)


def parse_export(export_format, first, second):
    export = EXPORT_BUILDERS[export_format](first, second)
    return parse_file(json.dumps(export, indent=1) if isinstance(export, dict | list) else export, "export")


@pytest.mark.parametrize("export_format", EXPORT_BUILDERS)
def test_parse_posts_loses_no_word(export_format):
    @settings(max_examples=4 if export_format in CONVERTED_FORMATS else 20, derandomize=True, deadline=None)
    @given(SENTENCES, SENTENCES)
    def check_words(first, second):
        (post,) = parse_export(export_format, first, second)
        assert set(f"{first} {second}".split()) <= set(post.text.split())

    check_words()


@pytest.mark.parametrize("export_format", [name for name in EXPORT_BUILDERS if name != "plain text"])
def test_parse_posts_finds_author_and_date(export_format):
    (post,) = parse_export(export_format, "the day was long", "the night was longer")
    expected_author = None if export_format in FORMATS_WITHOUT_AUTHOR else "sam"
    assert (post.author, post.created_at, post.warning) == (expected_author, CREATED_AT, None)


@pytest.mark.parametrize("export_format", ["twarc-csv", "snscrape", "zeeschuimer x"])
def test_parse_posts_does_not_take_x_client_for_source(export_format):
    assert parse_export(export_format, "a", "b")[0].source == "x"


def test_parse_posts_reads_x_stream_line_without_edit_history():
    tweet = {"id": "2", "author_id": "5", "source": "Buffer", "text": "a &amp; b"}
    line = {"data": tweet, "includes": {"users": [{"id": "5", "username": "sam"}]}}
    post, _ = parse_file(build_jsonl(line, line), "stream.jsonl")
    assert (post.source, post.author, post.text) == ("x", "sam", "a & b")


def test_parse_posts_keeps_telegram_chats_apart():
    messages = [build_telegram_message(1, "a", photo="a.jpg"), build_telegram_message(2, "b", reply_to_message_id=1)]
    rows = parse_json({"chats": {"list": [{"id": chat_id, "messages": messages} for chat_id in (8, 9)]}})
    assert [(post.id, post.parent_id, post.thread, post.attachment_count) for post in rows] == [
        ("8/1", None, "8", 1),
        ("8/2", "8/1", "8", 0),
        ("9/1", None, "9", 1),
        ("9/2", "9/1", "9", 0),
    ]


def test_parse_posts_reads_telegram_chat_over_row_limit():
    messages = [build_telegram_message(index, "a" * 20_000) for index in range(600)]
    rows = parse_json({"chats": {"list": [{"id": 8, "messages": messages}]}})
    assert [post.id for post in rows] == [f"8/{index}" for index in range(600)]


def test_parse_posts_resolves_slack_references_and_threads():
    joined, first, reply = parse_file(
        build_slack_export(
            {"ts": "1774445400.000100", "subtype": "channel_join", "text": "<@U1> has joined the channel"},
            {"ts": "1774445400.000200", "text": "<@U1> see <#C1|general> and <https://example.org|this> &lt;3"},
            {"ts": "1774445400.000300", "thread_ts": "1774445400.000200", "text": "ok", "files": [{}]},
        ),
        "export.zip",
    )
    assert "not a post" in joined.reason
    assert (first.source, first.text) == ("slack", "@sam see #general and this <3")
    assert (reply.parent_id, reply.attachment_count) == (first.id, 1)


def test_parse_posts_resolves_discourse_reply_number():
    common_fields = {"username": "sam", "topic_id": 7}
    cooked = '<p>sad <img class="emoji" alt=":cry:" src="a.png"><img src="b.png"></p>'
    posts = [
        common_fields | {"id": 40, "post_number": 1, "cooked": "a"},
        common_fields | {"id": 41, "post_number": 2, "reply_to_post_number": 1, "cooked": cooked},
    ]
    _, reply = parse_json({"post_stream": {"posts": posts}})
    assert (reply.text, reply.parent_id, reply.thread, reply.attachment_count) == ("sad :cry:", "40", "7", 1)


def test_parse_posts_reads_discord_reply_and_attachments():
    (post,) = parse_json([build_discord_message(content="a", reference={"messageId": "2"}, attachments=[{}, {}])])
    assert (post.parent_id, post.attachment_count) == ("2", 2)


def test_parse_posts_derives_youtube_parent_from_comment_id():
    (post,) = parse_json([{"cid": "a.b", "text": "hi", "votes": "0", "channel": "UC1"}])
    assert (post.parent_id, post.thread, post.author_id) == ("a", "a", "UC1")


def test_parse_posts_reads_only_posts_from_meta_download():
    message = {"sender_name": escape_like_meta("Zoë"), "timestamp_ms": 1774445400000, "content": "a"}
    members = {
        "your_facebook_activity/messages/inbox/club_1/message_1.json": {"messages": [message], "thread_path": "club"},
        "your_facebook_activity/posts/your_posts__check_ins__photos_and_videos_1.json": [
            {"timestamp": UNIX_TIME, "data": [{"post": "b"}]}
        ],
        "logged_information/search/your_search_history.json": {"searches_v2": [{"data": [{"text": "private"}]}]},
    }
    rows = parse_file(build_zip({name: json.dumps(value) for name, value in members.items()}), "facebook.zip")
    assert [(post.text, post.author, post.thread) for post in rows] == [("a", "Zoë", "club"), ("b", None, None)]


@pytest.mark.parametrize(
    "start",
    [
        "25.03.26, 13:30 - ",
        "3/25/26, 1:30 PM - ",
        "25/3/26, 1:30 p.\xa0m. - ",
        "25/03/2026 13.30 - ",
        "2026/3/25 下午1:30 - ",
        "\u200e[25/03/2026, 13:30:00] ",
        "[13:30, 25/03/2026] ",
    ],
)
def test_parse_posts_reads_each_whatsapp_locale(start):
    (post,) = parse_file(f"{start}Sam Row: hello: again\n", "chat.txt")
    assert (post.author, post.created_at, post.text) == ("Sam Row", CREATED_AT, "hello: again")


def test_parse_posts_rejects_whatsapp_notices():
    lines = [
        "Messages and calls are end-to-end encrypted. Tap to learn more.",
        "sam added kim",
        "sam: <Media omitted>",
        "sam: This message was deleted",
        "sam: IMG-1.jpg (file attached)\nmy caption",
        "kim: she added salt and left",
    ]
    rows = parse_file("".join(f"25/03/2026, 13:30 - {line}\n" for line in lines), "chat.txt")
    assert get_texts(rows) == [None, None, None, None, "my caption", "she added salt and left"]
    assert [row.attachment_count for row in rows if isinstance(row, IncomingPost)] == [1, 0]


def iter_mutations(value):
    """Yield a copy of `value` for each of its nodes and each JSON type, with that node replaced."""
    yield from (None, True, 7, "x", [], [None, "x", {}], {}, {"text": []})
    if isinstance(value, dict):
        yield from (value | {key: mutation} for key, item in value.items() for mutation in iter_mutations(item))
    elif isinstance(value, list) and value:
        yield from ([mutation, *value[1:]] for mutation in iter_mutations(value[0]))


def test_parse_posts_tolerates_wrong_json_types():
    exports = [build("a b", "c d") for build in EXPORT_BUILDERS.values()]
    exports = [json.loads(export) if str(export).startswith('{"') else export for export in exports]
    for export in (export for export in exports if isinstance(export, dict | list)):
        for mutation in iter_mutations(export):
            with suppress(AppError):
                assert parse_file(build_jsonl(export, mutation), "export")


@pytest.mark.parametrize("text", ["@kim thanks", "+1", " =sum", "a\n- b;=c", "\nlate", "'quoted'", "007", "it's -1"])
def test_parse_posts_restores_cells_of_own_csv_export(text):
    header = ["case", "source", "id", "author", "lane", "flag", "text"]
    data = b"".join(iter_csv_chunks(header, [[1, "forum", "1900000000000000011", "@sam", "clear", None, text]]))
    (post,) = parse_file(data)
    assert (post.source, post.id, post.author, post.text) == ("forum", "1900000000000000011", "@sam", text)


def test_parse_posts_puts_single_telegram_chat_in_source():
    messages = [build_telegram_message(1, "a")]
    assert parse_json({"id": 8, "messages": messages})[0].source == "telegram/8"
    assert parse_json(messages)[0].source == "telegram"


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (build_discord_message(content="a", timestampEdited=ISO_TIME), CREATED_AT),
        (build_telegram_message(1, "a", edited_unixtime=str(UNIX_TIME)), CREATED_AT),
        ({"body": "a", "created_utc": UNIX_TIME - 60, "edited": UNIX_TIME}, CREATED_AT),
        ({"body": "a", "created_utc": UNIX_TIME, "edited": False}, None),
    ],
)
def test_parse_posts_reads_edit_time(record, expected):
    assert parse_json([record])[0].edited_at == expected
