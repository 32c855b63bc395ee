"""Meta's "Download your information" JSON: Messenger, Facebook, Instagram and Threads."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, override

from app.parsers.fields import DELETED, InvalidRecordError, build_post, join_paragraphs
from app.parsers.platforms.base import (
    ArchiveLayout,
    Export,
    Platform,
    find_in_ancestors,
    get_nested,
    get_objects,
    get_string,
)
from app.parsers.post import IncomingPost, JsonObject, Record

_MESSAGE_ATTACHMENT_KEYS = ("photos", "videos", "audio_files", "gifs", "files")
_FACEBOOK_DATA_KEYS = frozenset({"post", "comment", "update_timestamp", "backdated_timestamp"})
_COMMENT_FILE = re.compile(r"(post|reels)_comments(_\d+)?\.json$")

ARCHIVE = ArchiveLayout(
    marker_pattern=re.compile(r"(^|/)(your_\w*(facebook|instagram|threads)\w*/|inbox/[^/]+/message_\d+\.json$)"),
    post_pattern=re.compile(
        r"(^|/)(message|posts|your_posts\w*|\w*comments(_in_groups)?|\w*posts_(on|in)_\w+|anonymous_posts\w*"
        r"|archived_posts|reels|stories|igtv_videos|threads_and_replies)(_\d+)?\.json$(?<!liked_comments\.json)"
        r"|/messages/[^/]+_\d+\.json$"
    ),
    skipped_pattern=re.compile(r"\.json$|(^|/)no-data\.txt$"),
)


def _repair_text(value: Any) -> str:
    """Meta escapes each UTF-8 byte as if it were a character: é is written as \\u00c3\\u00a9."""
    text = get_string(value)
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:  # The text was escaped correctly, or has been repaired already.
        return text


def _build_meta_post(texts: Iterable[Any], fields: JsonObject) -> IncomingPost:
    repaired_fields = {name: _repair_text(value) for name, value in fields.items()}
    return build_post(join_paragraphs(*map(_repair_text, texts)), repaired_fields)


class Messenger(Platform):
    """Instagram's direct messages have the same format."""

    title = "Messenger or Instagram messages"
    source = "messenger"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        return "sender_name" in values and "timestamp_ms" in values

    @cached_property
    def _thread_path(self) -> Any:
        """This field follows the messages, so a very large file is read once more for it."""
        return next(self.export.iter_values("thread_path"), None)

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        message = record.values
        if message.get("is_unsent") and not message.get("content"):
            raise InvalidRecordError(DELETED)
        fields = {
            "author": message.get("sender_name"),
            "thread": find_in_ancestors(record, "thread_path") or self._thread_path,
            "created_at": message.get("timestamp_ms"),
            "attachment_count": sum(len(get_objects(message, key)) for key in _MESSAGE_ATTACHMENT_KEYS),
        }
        return _build_meta_post([message.get("content"), get_nested(message, "share", "share_text")], fields)


class Facebook(Platform):
    """Posts and comments. A record's `title` is Facebook's sentence about it, not the author's words."""

    title = "Facebook"
    source = "facebook"
    has_nested_replies = False

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        if not isinstance(values.get("timestamp"), int):
            return False
        items = get_objects(values, "data")
        if items and all(item.keys() <= _FACEBOOK_DATA_KEYS for item in items):
            return True
        return "label_values" in values or any("data" in item for item in get_objects(values, "attachments"))

    @staticmethod
    @override
    def matches_context(record: Record, export: Export) -> bool:
        return record.array_key.endswith(("comments_v2", "posts_v2"))

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        entry = record.values
        items = get_objects(entry, "data")
        attachments = [item for group in get_objects(entry, "attachments") for item in get_objects(group, "data")]
        comment = next((item["comment"] for item in items if "comment" in item), None)
        fields = {
            "author": get_nested(comment, "author"),
            "thread": get_nested(comment, "group"),
            "created_at": get_nested(comment, "timestamp") or entry.get("timestamp"),
            "attachment_count": sum("media" in item for item in attachments),
        }
        return _build_meta_post(_iter_facebook_texts(entry, items + attachments), fields)


def _iter_facebook_texts(entry: JsonObject, items: list[JsonObject]) -> Iterator[Any]:
    for item in items:
        yield from (item.get("post"), item.get("comment"), get_nested(item, "comment", "comment"), item.get("text"))
        yield from (get_nested(item, "media", "description"), get_nested(item, "poll", "question"))
        yield from (get_nested(item, "life_event", key) for key in ("title", "description"))
        yield from (get_nested(item, "note", key) for key in ("title", "text"))
    yield from _list_labelled_texts(entry)


def _list_labelled_texts(entry: JsonObject) -> list[Any]:
    """Return the text of a `label_values` record. Labels are localized, so without a known one all values are used."""
    values = {get_string(item, "label"): item.get("value") for item in get_objects(entry, "label_values")}
    known_values = [values[label] for label in ("Message", "Caption", "Comment", "Text") if label in values]
    return known_values or list(values.values())


class Instagram(Platform):
    """Posts, reels, stories and comments. Threads posts have the same format."""

    title = "Instagram"
    source = "instagram"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        if "string_map_data" in values:
            return any(get_nested(values, "string_map_data", key) for key in ("Comment", "Media Owner"))
        return any("creation_timestamp" in item and "uri" in item for item in get_objects(values, "media") or [values])

    @staticmethod
    @override
    def matches_context(record: Record, export: Export) -> bool:
        is_comment = record.array_key.startswith("comments_") or bool(_COMMENT_FILE.search(export.file_name))
        return is_comment and ("string_map_data" in record.values or "string_list_data" in record.values)

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        entry = record.values
        string_map = entry.get("string_map_data")
        # The keys are localized, but the comment is always the first.
        strings = list(string_map.values()) if isinstance(string_map, dict) else get_objects(entry, "string_list_data")
        if strings:
            is_english = get_nested(string_map, "Media Owner") is not None
            comment = get_nested(string_map, "Comment") or (None if is_english else strings[0])
            timestamps = (get_nested(item, "timestamp") for item in strings)
            fields = {"created_at": next(filter(None, timestamps), None)}
            return _build_meta_post([get_nested(comment, "value")], fields)
        media = get_objects(entry, "media") or [entry]
        fields = {
            "created_at": entry.get("creation_timestamp") or media[0].get("creation_timestamp"),
            "attachment_count": sum(bool(item.get("uri")) for item in media),
        }
        return _build_meta_post([entry.get("title"), *(item.get("title") for item in media)], fields)
