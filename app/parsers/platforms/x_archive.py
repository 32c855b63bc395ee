"""X (Twitter) in the format of API v1.1, which account archives and the website's own responses also use."""

import re
from collections.abc import Iterator
from typing import override

from app.parsers.dates import parse_timestamp
from app.parsers.fields import build_post
from app.parsers.limits import MAX_LOOKUP_CHARACTERS
from app.parsers.markup import unescape_basic_entities
from app.parsers.platforms.base import (
    ArchiveLayout,
    Platform,
    get_nested,
    get_objects,
    get_string,
    unwrap_object,
)
from app.parsers.platforms.x import build_x_post, expand_retweet
from app.parsers.post import IncomingPost, JsonObject, Record

_TWEET_FILE = re.compile(r"(^|/)(tweets?|community-tweet|deleted-tweets)(-part\d+)?\.js$")
_NOTE_FILE = re.compile(r"(^|/)note-tweet(-part\d+)?\.js$")
_ACCOUNT_FILE = re.compile(r"(^|/)account\.js$")
_POST_FILE = re.compile(f"{_TWEET_FILE.pattern}|{_NOTE_FILE.pattern}")
# A tweet and its note differ in their links and leading mentions.
_IGNORED_IN_COMPARISON = re.compile(r"https?://\S+|@\w+|\W")
_COMPARED_PREFIX_LENGTH = 150
_MAX_TWEET_LENGTH = 1_500  # with its leading mentions
_MAX_NOTES_PER_SECOND = 25  # the length of a thread that is posted at once
_NOTE_TIME_OFFSETS = (0, -1, 1, -2, 2)  # seconds

ARCHIVE = ArchiveLayout(_POST_FILE, _POST_FILE, skipped_pattern=re.compile(""), lookup_pattern=_ACCOUNT_FILE)


def parse_tweet(values: JsonObject, owner: JsonObject | None = None, note_text: str = "") -> IncomingPost:
    """`owner` is an archive's account, and `note_text` the full text of a long post from its note-tweet.js."""
    wrapper = unwrap_object(values, "tweet")
    tweet = unwrap_object(wrapper, "legacy")
    user = get_nested(wrapper, "core", "user_results", "result") or wrapper.get("user")
    original = tweet.get("retweeted_status") or get_nested(tweet, "retweeted_status_result", "result")
    text = note_text or _get_full_text(wrapper)
    if isinstance(original, dict):
        text = expand_retweet(text, _get_full_text(unwrap_object(original, "tweet")))
    entities = unwrap_object(tweet, "extended_tweet")
    media = get_objects(entities, "extended_entities", "media") or get_objects(entities, "entities", "media")
    usernames = (get_string(user, *keys, "screen_name") for keys in ((), ("core",), ("legacy",)))
    fields = {
        "id": tweet.get("id_str") or wrapper.get("rest_id"),
        "author": next(filter(None, usernames), None) or get_nested(owner, "username"),
        "author_id": get_nested(user, "id_str") or tweet.get("user_id_str") or get_nested(owner, "accountId"),
        "thread": tweet.get("conversation_id_str"),
        "parent_id": tweet.get("in_reply_to_status_id_str"),
        "created_at": tweet.get("created_at"),
        "attachment_count": len(media),
    }
    return build_x_post(text, fields)


class XArchive(Platform):
    title = "X archive"
    source = "x"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        tweet = unwrap_object(unwrap_object(values, "tweet"), "legacy")
        if "id_str" not in tweet:
            return "noteTweet" in values or ("rest_id" in values and "full_text" in tweet)
        has_user = "text" in tweet and get_nested(tweet, "user", "screen_name") is not None
        return "full_text" in tweet or "retweet_count" in tweet or has_user

    @override
    def parse_record(self, record: Record) -> IncomingPost | None:
        owner = self.export.get_shared("x:owner", self._load_owner)
        note = record.values.get("noteTweet")
        if not isinstance(note, dict):
            return parse_tweet(record.values, owner, self._find_note_text(record.values))
        text = get_string(note, "core", "text")
        if text in self.export.get_shared("x:merged_notes", self._list_merged_notes):
            return None
        fields = {
            "id": note.get("noteTweetId"),
            "author": get_nested(owner, "username"),
            "author_id": get_nested(owner, "accountId"),
            "created_at": note.get("createdAt"),
        }
        return build_post(unescape_basic_entities(text) or None, fields)

    def _load_owner(self) -> JsonObject | None:
        accounts = [unwrap_object(item, "account") for item in self.export.iter_sibling_objects(_ACCOUNT_FILE)]
        return accounts[0] if len(accounts) == 1 else None

    def _iter_notes(self) -> Iterator[tuple[int, str]]:
        for item in self.export.iter_sibling_objects(_NOTE_FILE):
            if created_at := parse_timestamp(get_nested(item, "noteTweet", "createdAt")):
                yield int(created_at.timestamp()), get_string(item, "noteTweet", "core", "text")

    def _index_notes(self) -> dict[int, list[str]]:
        texts_by_second: dict[int, list[str]] = {}
        character_count = 0
        for second, text in self._iter_notes():
            character_count += len(text)
            if character_count > MAX_LOOKUP_CHARACTERS:
                break
            texts = texts_by_second.setdefault(second, [])
            if len(texts) < _MAX_NOTES_PER_SECOND:
                texts.append(text)
        return texts_by_second

    def _find_note_text(self, values: JsonObject) -> str:
        """Return the full text of a long tweet, or "". An archive links the two only by their time and first words."""
        notes = self.export.get_shared("x:notes", self._index_notes)
        tweet = unwrap_object(values, "tweet")
        if not notes or not (created_at := parse_timestamp(tweet.get("created_at"))):
            return ""
        prefix = _normalize_text(_get_full_text(tweet))[:_COMPARED_PREFIX_LENGTH]
        second = int(created_at.timestamp())
        texts = (text for offset in _NOTE_TIME_OFFSETS for text in notes.get(second + offset, ()))
        return next((text for text in texts if prefix and _normalize_text(text).startswith(prefix)), "")

    def _list_merged_notes(self) -> set[str]:
        return set(map(self._find_note_text, self.export.iter_sibling_objects(_TWEET_FILE))) - {""}


def _get_full_text(wrapper: JsonObject) -> str:
    tweet = unwrap_object(wrapper, "legacy")
    return (
        get_string(wrapper, "note_tweet", "note_tweet_results", "result", "text")
        or get_string(tweet, "extended_tweet", "full_text")
        or get_string(tweet, "full_text")
        or get_string(tweet, "text")
    )


def _normalize_text(text: str) -> str:
    return _IGNORED_IN_COMPARISON.sub("", unescape_basic_entities(text[:_MAX_TWEET_LENGTH]))
