"""X (Twitter): API v2 responses, and tables from tools such as twarc, twint and snscrape."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any, override

from app.parsers.fields import build_post
from app.parsers.markup import unescape_basic_entities
from app.parsers.platforms.base import (
    Export,
    Platform,
    TableFormat,
    build_lookup,
    find_in_ancestors,
    get_nested,
    get_objects,
    get_string,
    unwrap_object,
)
from app.parsers.post import IncomingPost, JsonObject, Record

_V2_KEYS = frozenset({"edit_history_tweet_ids", "note_tweet", "referenced_tweets", "public_metrics", "reply_settings"})
_RETWEET_PREFIX = re.compile(r"RT @\w+: ")
_CLIENT_NAME = re.compile(r"Twitter (for|Web) |TweetDeck|<a href=")
_TABLE_COLUMNS = frozenset({"retweetcount", "retweetscount", "publicmetricsretweetcount", "retweetedstatusid"})
_FULL_TEXT_COLUMNS = ("note_tweet.text", "extended_tweet.full_text")
_ORIGINAL_TEXT_COLUMNS = (
    *("retweeted_status.extended_tweet.full_text", "retweeted_status.full_text", "retweeted_status.text"),
    *("retweetedTweet.rawContent", "retweetedTweet.content"),
)


def expand_retweet(text: str, original_text: str) -> str:
    """X truncates a retweet's `text` to 140 characters. Return it with the whole of `original_text`, if known."""
    prefix = _RETWEET_PREFIX.match(text)
    return (prefix[0] if prefix else "") + original_text if original_text else text


def build_x_post(text: str, fields: JsonObject) -> IncomingPost:
    post = build_post(unescape_basic_entities(text) or None, fields)
    if post.id and post.id.isdecimal():
        post.url = f"https://x.com/i/status/{post.id}"
    return post


class XApi(Platform):
    title = "X API"
    source = "x"

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        self._includes: Any = None
        self._response_usernames: dict[str, str] = {}
        self._response_texts: dict[str, str] = {}

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        tweet = unwrap_object(values, "data")
        if "text" not in tweet:
            return False
        is_stream_line = tweet is not values and ("includes" in values or "matching_rules" in values)
        return is_stream_line or not _V2_KEYS.isdisjoint(tweet) or ("id" in tweet and _has_client_name(tweet))

    @staticmethod
    @override
    def matches_context(record: Record, export: Export) -> bool:
        if record.array_key != "data" or not {"id", "text"} <= record.values.keys():
            return False
        if find_in_ancestors(record, "includes") or find_in_ancestors(record, "meta", "newest_id"):
            return True
        # The ancestors of a record in a very large response lack the fields after `data`.
        return "author_id" in record.values and export.get_shared(
            f"x:has_users:{export.file_name}", lambda: any(export.iter_values("includes", "users"))
        )

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        tweet = unwrap_object(record.values, "data")
        self._index_includes(record.values.get("includes") or find_in_ancestors(record, "includes"))
        references = {get_string(item, "type"): item for item in get_objects(tweet, "referenced_tweets")}
        text = _get_full_text(tweet)
        if original := references.get("retweeted"):
            text = expand_retweet(text, _get_full_text(original) or self._find_text(get_string(original, "id")))
        author_id = get_string(tweet, "author_id")
        media = get_nested(tweet, "attachments", "media_keys")
        fields = {
            "id": tweet.get("id"),
            "author": get_string(tweet, "author", "username")
            or tweet.get("username")
            or self._find_username(author_id),
            "author_id": author_id,
            "thread": tweet.get("conversation_id"),
            "parent_id": get_nested(references, "replied_to", "id"),
            "created_at": tweet.get("created_at"),
            "attachment_count": len(media) if isinstance(media, list) else 0,
        }
        return build_x_post(text, fields)

    def _index_includes(self, includes: Any) -> None:
        if includes is not self._includes:
            self._includes = includes
            self._response_usernames = _index_usernames(get_objects(includes, "users"))
            self._response_texts = _index_texts(get_objects(includes, "tweets"))

    def _find_username(self, author_id: str) -> str | None:
        return author_id and (self._response_usernames.get(author_id) or self._file_usernames.get(author_id))

    def _find_text(self, tweet_id: str) -> str:
        return self._response_texts.get(tweet_id) or self._file_texts.get(tweet_id, "")

    @cached_property
    def _file_usernames(self) -> dict[str, str]:
        return _index_usernames(self.export.iter_values("includes", "users"))

    @cached_property
    def _file_texts(self) -> dict[str, str]:
        return _index_texts(self.export.iter_values("includes", "tweets"))


def _get_full_text(tweet: Any) -> str:
    return get_string(tweet, "note_tweet", "text") or get_string(tweet, "text")


def _index_usernames(users: Iterable[Any]) -> dict[str, str]:
    return build_lookup(
        (get_string(user, "id"), get_string(user, "username") or get_string(user, "name")) for user in users
    )


def _index_texts(tweets: Iterable[Any]) -> dict[str, str]:
    return build_lookup((get_string(tweet, "id"), _get_full_text(tweet)) for tweet in tweets)


def _has_client_name(values: JsonObject) -> bool:
    return bool(_CLIENT_NAME.match(get_string(values, "source") or get_string(values, "Source")))


def _matches_table(names: set[str], sample: list[JsonObject]) -> bool:
    has_x_columns = not _TABLE_COLUMNS.isdisjoint(names)
    return any(map(_has_client_name, sample)) or (
        has_x_columns and not any(row.get("source") and "conversationid" not in names for row in sample)
    )


def _adjust_row(text: Any, fields: JsonObject, row: JsonObject) -> Any:
    if not isinstance(text, str):
        return text
    # A longer column replaces the text only if the text is a truncated copy of it.
    for name in (*_FULL_TEXT_COLUMNS, *_ORIGINAL_TEXT_COLUMNS):
        full_text = get_string(row, name)
        start = _RETWEET_PREFIX.sub("", text, count=1).partition("…")[0].rstrip()
        if start and full_text.startswith(start):
            text = expand_retweet(text, full_text)
            break
    if "__twarc.version" in row:  # twarc-csv escapes line breaks.
        text = text.replace("\\n", "\n")
    return unescape_basic_entities(text)


# In X's data, `source` is the client application.
TABLE = TableFormat("X", "x", _matches_table, {"source": ()}, _adjust_row)
