"""Mastodon: statuses from the API or a webhook, and the outbox.json of an account archive."""

import re
from typing import override

from app.parsers.fields import build_post, join_paragraphs
from app.parsers.markup import convert_html_to_text
from app.parsers.platforms.base import ArchiveLayout, Platform, get_nested, get_objects, get_string, unwrap_object
from app.parsers.post import IncomingPost, JsonObject, Record

_OUTBOX_FILE = re.compile(r"(^|/)outbox\.json$")
ARCHIVE = ArchiveLayout(_OUTBOX_FILE, _OUTBOX_FILE, skipped_pattern=re.compile(r"(^|/)(actor|likes|bookmarks)\.json$"))


def parse_mastodon_status(status: JsonObject) -> IncomingPost:
    """A boost is parsed as the status that it shares. Raises AppError if there is no text."""
    status = unwrap_object(status, "reblog")
    fields = {
        "source": "mastodon",
        "id": status.get("id"),
        "author": get_nested(status, "account", "acct"),
        "author_id": get_nested(status, "account", "id"),
        "thread": status.get("in_reply_to_id") or status.get("id"),
        "parent_id": status.get("in_reply_to_id"),
        "created_at": status.get("created_at"),
        "edited_at": status.get("edited_at"),
        "url": status.get("url"),
        "attachment_count": len(get_objects(status, "media_attachments")),
    }
    content = convert_html_to_text(get_string(status, "content"))
    poll_options = (option.get("title") for option in get_objects(status, "poll", "options"))
    return build_post(join_paragraphs(status.get("spoiler_text"), content, *poll_options), fields)


class Mastodon(Platform):
    title = "Mastodon"
    source = "mastodon"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        return "content" in values and get_nested(values, "account", "acct") is not None

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        return parse_mastodon_status(record.values)


class MastodonArchive(Platform):
    title = "Mastodon archive"
    source = "mastodon"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        return "actor" in values and "object" in values and "published" in values

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        activity, note = record.values, record.values.get("object")
        fields = {
            "id": get_nested(note, "id") or activity.get("id"),
            "author": activity.get("actor"),
            "thread": get_nested(note, "conversation"),
            "parent_id": get_nested(note, "inReplyTo"),
            "created_at": activity.get("published"),
            "edited_at": get_nested(note, "updated"),
            "url": get_nested(note, "url"),
            "attachment_count": len(get_objects(note, "attachment")),
        }
        content = convert_html_to_text(get_string(note, "content"))
        poll_options = (option.get("name") for key in ("oneOf", "anyOf") for option in get_objects(note, key))
        return build_post(join_paragraphs(get_nested(note, "summary"), content, *poll_options), fields)
