import json
from datetime import UTC, datetime

import pytest

from app.core.errors import AppError
from app.parsers import convert_html_to_text, parse_mastodon_status
from tests.support.files import build_jsonl, build_zip, get_texts, parse_file, parse_json

TIME = "2026-03-25T13:30:00.000Z"
TIMESTAMP = datetime(2026, 3, 25, 13, 30, tzinfo=UTC)
STATUS = {
    "id": "11",
    "created_at": TIME,
    "url": "https://example.social/@sam/11",
    "spoiler_text": "Low mood",
    "content": "<p>One &amp; two<br>three</p><p>four</p>",
    "account": {"id": "5", "acct": "sam@example.social"},
}
TWEETS = [{"tweet": {"id_str": "1", "full_text": "a &lt;3 &copy", "created_at": "Wed Mar 25 13:30:00 +0000 2026"}}]


def get_main_fields(post):
    assert (post.created_at, post.warning) == (TIMESTAMP, None)
    return post.source, post.id, post.author, post.text


def test_parse_posts_reads_reddit_dump():
    common_fields = {"author": "sam", "created_utc": 1774445400}
    comment, submission, titled, deleted = parse_file(
        build_jsonl(
            common_fields | {"id": "c1", "body": "a &gt; b", "link_id": "t3_s1", "permalink": "/r/a/comments/s1/_/c1/"},
            common_fields | {"id": "s1", "title": "Title", "selftext": "Body", "created_utc": "1774445400"},
            common_fields | {"id": "s2", "title": "Title", "selftext": "[removed]", "author": "[deleted]"},
            common_fields | {"id": "c2", "body": "[deleted]"},
        )
    )
    assert get_main_fields(comment) == ("reddit", "c1", "sam", "a > b")
    assert get_main_fields(submission) == ("reddit", "s1", "sam", "Title\n\nBody")
    assert get_main_fields(titled) == ("reddit", "s2", None, "Title")
    assert comment.thread == submission.thread == "s1"
    assert comment.url == "https://www.reddit.com/r/a/comments/s1/_/c1/"
    assert deleted.id == "c2"
    assert "deleted" in deleted.reason


def test_parse_posts_reads_nested_reddit_listing():
    def build_listing(body, replies=""):
        return {"data": {"children": [{"kind": "t1", "data": {"body": body, "created_utc": 1, "replies": replies}}]}}

    assert get_texts(parse_json([build_listing("a", build_listing("b")), build_listing("c")])) == ["a", "b", "c"]


def test_parse_posts_reads_reddit_table():
    rows = parse_file(
        "id,title,selftext,created_utc\ns1,Title,Body,1774445400\ns2,Title,[removed],1\ns3,,[deleted],1\n"
    )
    assert get_main_fields(rows[0]) == ("reddit", "s1", None, "Title\n\nBody")
    assert get_texts(rows[1:]) == ["Title", None]


@pytest.mark.parametrize("extra", [{}, {"note_tweet": {"text": "cut &amp; whole"}}])
def test_parse_posts_reads_x_api_response(extra):
    page = {
        "data": [{"id": "1", "text": "cut &amp;", "author_id": "5", "created_at": TIME} | extra],
        "includes": {"users": [{"id": "5", "username": "sam"}], "tweets": [{"id": "9", "text": "quoted"}]},
    }
    expected = ("x", "1", "sam", "cut & whole" if extra else "cut &")
    assert [get_main_fields(post) for post in parse_json(page)] == [expected]
    assert [get_main_fields(post) for post in parse_file(build_jsonl(page, page))] == [expected] * 2


def test_parse_posts_reads_x_archive_file():
    (post,) = parse_file(f"window.YTD.tweets.part0 = {json.dumps(TWEETS, indent=2)}", "tweets.js")
    assert get_main_fields(post) == ("x", "1", None, "a <3 &copy")


def test_parse_posts_reads_x_archive_notes_and_skips_direct_messages():
    notes = [{"noteTweet": {"noteTweetId": "2", "createdAt": TIME, "core": {"text": "long"}}}]
    archive = {
        "data/tweets.js": f"window.YTD.tweets.part0 = {json.dumps(TWEETS)}",
        "data/note-tweet.js": f"window.YTD.note_tweet.part0 = {json.dumps(notes)}",
        "data/community-tweet.js": "window.YTD.community_tweet.part0 = [ ]",
        "data/direct-messages.js": 'window.YTD.direct_messages.part0 = [{"text": "private"}]',
    }
    assert get_texts(parse_file(build_zip(archive), "archive.zip")) == ["a <3 &copy", "long"]


def test_parse_posts_reads_mastodon_status_and_boost():
    boost = {"id": "12", "content": "", "account": {"acct": "kim"}, "reblog": STATUS}
    expected = ("mastodon", "11", "sam@example.social", "Low mood\n\nOne & two\nthree\n\nfour")
    assert [get_main_fields(post) for post in parse_json([STATUS, boost])] == [expected] * 2
    assert get_main_fields(parse_mastodon_status(STATUS)) == expected


def test_parse_mastodon_status_raises_without_text():
    with pytest.raises(AppError, match="no text"):
        parse_mastodon_status({"id": "1", "content": "<p></p>", "account": 5})


def test_parse_posts_reads_mastodon_archive():
    note = {"id": "https://example.social/1", "summary": None, "content": "<p>hello</p>"}
    (post,) = parse_json({"orderedItems": [{"actor": "sam", "published": TIME, "object": note}]})
    assert get_main_fields(post) == ("mastodon", "https://example.social/1", "sam", "hello")


def test_parse_posts_reads_jetstream_v1():
    def build_event(**commit):
        return {"did": "did:plc:a", "time_us": 1, "commit": {"collection": "app.bsky.feed.post", "rkey": "k"} | commit}

    rows = parse_file(
        build_jsonl(
            {"did": "did:plc:a", "time_us": 1, "kind": "identity"},
            build_event(collection="app.bsky.feed.like", record={}),
            build_event(operation="delete"),
            build_event(operation="create", record={"text": "hello", "createdAt": TIME}),
        )
    )
    assert get_texts(rows) == [None, None, None, "hello"]
    assert get_main_fields(rows[3]) == ("bluesky", "at://did:plc:a/app.bsky.feed.post/k", "did:plc:a", "hello")


def test_parse_posts_reads_discord_table():
    header = "AuthorID,Author,Date,Content,Attachments,Reactions\n"
    post, picture = parse_file(f'{header}"5","sam","{TIME}","hello","",""\n"5","sam","{TIME}","","a.png",""\n')
    assert get_main_fields(post) == ("discord", None, "sam", "hello")
    assert post.author_id == "5"
    assert "no text" in picture.reason


@pytest.mark.parametrize("extra", [{}, {"isBot": False}])
def test_parse_posts_reads_discord_json(extra):
    message = {"id": "3", "timestamp": TIME, "content": "hello", "author": {"id": "5", "name": "sam"} | extra}
    (post,) = parse_json({"guild": {"id": "1"}, "channel": {"id": "2"}, "messages": [message], "messageCount": 1})
    assert get_main_fields(post) == ("discord", "3", "sam", "hello")
    assert post.url == "https://discord.com/channels/1/2/3"


def test_parse_posts_reads_youtube_threads_with_replies():
    common_fields = {"authorDisplayName": "@sam", "publishedAt": TIME}
    thread = {
        "snippet": {
            "topLevelComment": {"id": "a", "snippet": common_fields | {"textOriginal": "1 <b", "textDisplay": "x"}}
        },
        "replies": {
            "comments": [{"id": "a.b", "snippet": common_fields | {"textDisplay": "it&#39;s<br>me", "parentId": "a"}}]
        },
    }
    first, reply = parse_json({"items": [thread]})
    assert get_main_fields(first) == ("youtube", "a", "@sam", "1 <b")
    assert get_main_fields(reply) == ("youtube", "a.b", "@sam", "it's\nme")
    assert reply.thread == first.thread


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ('<p>Hi <a href="x">@<span>sam</span></a></p>', "Hi @sam"),
        ("<ul><li>a</li><li>b</li></ul>", "a\n\nb"),
        ("1 < 2 &amp;amp; R&D", "1 < 2 &amp; R&D"),
        ("a <![x b", "a <![x b"),
        pytest.param(f"a&#{'9' * 5000};", "a\ufffd", id="endless entity"),
        pytest.param("a&#" + "999<b>" * 1500, "a\ufffd", id="endless entity split by tags"),
    ],
)
def test_html_to_text_returns_visible_text(html, text):
    assert convert_html_to_text(html) == text
