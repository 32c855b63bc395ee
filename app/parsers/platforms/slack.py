"""Slack: a workspace export, which has a directory for each channel and a file for each day."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, override

from app.parsers.fields import DELETED, NOT_A_POST, InvalidRecordError, build_post, join_paragraphs
from app.parsers.markup import unescape_basic_entities
from app.parsers.platforms.base import (
    ArchiveLayout,
    Platform,
    build_lookup,
    get_nested,
    get_objects,
    get_string,
    unwrap_object,
)
from app.parsers.post import IncomingPost, JsonObject, Record

_USER_FILE = re.compile(r"(^|/)(org_)?users\.json$")
_DAY_FILE = re.compile(r"/\d{4}-\d\d-\d\d\.json$")
_METADATA_FILE = re.compile(
    r"(^|/)(channels|groups|dms|mpims|integration_logs|canvases|file_conversations|huddle_transcripts|lists)\.json$"
)
_REFERENCE = re.compile(r"<([@#!]?)([^<>|]*)(?:\|([^<>]*))?>")
_SYSTEM_SUBTYPE = re.compile(r"(channel|group)_(join|leave|archive|unarchive|name)|bot_(add|remove)")

ARCHIVE = ArchiveLayout(_DAY_FILE, _DAY_FILE, skipped_pattern=_METADATA_FILE, lookup_pattern=_USER_FILE)


class Slack(Platform):
    title = "Slack"
    source = "slack"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        return "ts" in values and values.get("type") == "message"

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        message = unwrap_object(record.values, "message")  # An edit wraps the changed message.
        # `ts` identifies a message only within its channel.
        channel = PurePosixPath(self.export.file_name).parent.name or get_string(record.values, "channel")
        id_prefix = f"{channel}/" if channel else ""
        timestamp, thread_timestamp = get_string(message, "ts"), get_string(message, "thread_ts")
        subtype = get_string(message, "subtype")
        if _SYSTEM_SUBTYPE.fullmatch(subtype):
            raise InvalidRecordError(NOT_A_POST, id_prefix + timestamp)
        if subtype == "tombstone":
            raise InvalidRecordError(DELETED, id_prefix + timestamp)
        user_id = get_string(message, "user")
        author = self._get_username(user_id) or get_nested(message, "user_profile", "name") or message.get("username")
        fields = {
            "id": timestamp and id_prefix + timestamp,
            "author": author or user_id,
            "author_id": user_id or message.get("bot_id"),
            "thread": id_prefix + thread_timestamp if thread_timestamp else channel,
            "parent_id": id_prefix + thread_timestamp if thread_timestamp not in ("", timestamp) else None,
            "created_at": timestamp,
            "edited_at": get_nested(message, "edited", "ts"),
            "attachment_count": len(get_objects(message, "files")),
        }
        texts = (_REFERENCE.sub(self._format_reference, text) for text in _iter_texts(message))
        return build_post(join_paragraphs(*map(unescape_basic_entities, texts)), fields)

    def _get_username(self, user_id: str) -> str | None:
        return self.export.get_shared("slack:usernames", self._load_usernames).get(user_id)

    def _load_usernames(self) -> dict[str, str]:
        users = self.export.iter_sibling_objects(_USER_FILE)
        return build_lookup((get_string(user, "id"), get_string(user, "name")) for user in users)

    def _format_reference(self, match: re.Match[str]) -> str:
        """Render `<@U1>`, `<#C1|general>`, `<!here>` or `<https://…|label>` as Slack displays it."""
        sigil, target, label = match.groups()
        if not sigil:
            return label or target
        name = self._get_username(target) or label or target
        return ("#" if sigil == "#" else "@") + name.removeprefix("@")


def _iter_texts(message: JsonObject) -> Iterator[str]:
    text = get_string(message, "text")
    yield text
    # A user's rich_text block repeats `text`. An app's blocks hold the content, and `text` is only a summary.
    for block in get_objects(message, "blocks"):
        if not (text and block.get("type") == "rich_text"):
            yield from _iter_block_texts(block)
    for attachment in get_objects(message, "attachments"):
        texts = [get_string(attachment, key) for key in ("pretext", "title", "text")]
        texts += [get_string(field, "value") for field in get_objects(attachment, "fields")]
        yield from texts if any(texts) else [get_string(attachment, "fallback")]


def _iter_block_texts(block: Any) -> Iterator[str]:
    yield get_string(block, "text") or get_string(block, "text", "text")
    for child in get_objects(block, "elements") + get_objects(block, "fields"):
        yield from _iter_block_texts(child)
