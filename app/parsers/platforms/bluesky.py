"""Bluesky: Jetstream events, v1 and v2, and the post views that the API returns."""

from typing import Any, override

from app.parsers.fields import DELETED, NOT_A_POST, InvalidRecordError, build_post, join_paragraphs
from app.parsers.platforms.base import Platform, get_nested, get_objects, get_string, unwrap_object
from app.parsers.post import IncomingPost, JsonObject, Record

_POST_COLLECTION = "app.bsky.feed.post"


class Bluesky(Platform):
    title = "Bluesky"
    source = "bluesky"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        event = unwrap_object(values, "payload")
        if "did" in event:
            return "commit" in event or "time_us" in event or "seq" in event or "rkey" in event
        view = unwrap_object(values, "post")
        return "record" in view and get_string(view, "uri").startswith("at://")

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        view = unwrap_object(record.values, "post")
        if "uri" in view:
            did, _, path = get_string(view, "uri").removeprefix("at://").partition("/")
            collection, _, key = path.partition("/")
            return _build_bluesky_post(did, collection, key, view.get("record"), get_string(view, "author", "handle"))
        event = unwrap_object(record.values, "payload")  # v2 wraps the event, and v1 wraps the commit.
        commit = unwrap_object(event, "commit")
        did, collection, key = get_string(event, "did"), get_string(commit, "collection"), get_string(commit, "rkey")
        return _build_bluesky_post(did, collection, key, commit.get("record"))


def _build_bluesky_post(did: str, collection: str, key: str, content: Any, handle: str = "") -> IncomingPost:
    if collection != _POST_COLLECTION:
        raise InvalidRecordError(NOT_A_POST)
    uri = f"at://{did}/{collection}/{key}"
    if content is None:
        raise InvalidRecordError(DELETED, uri)
    media = get_nested(content, "embed", "media") or get_nested(content, "embed")
    fields = {
        "id": uri,
        "author": handle or did,
        "author_id": did,
        "thread": get_nested(content, "reply", "root", "uri") or uri,
        "parent_id": get_nested(content, "reply", "parent", "uri"),
        "created_at": get_nested(content, "createdAt"),
        "url": f"https://bsky.app/profile/{did}/post/{key}",
        "attachment_count": len(get_objects(media, "images")) + bool(get_nested(media, "video")),
    }
    return build_post(join_paragraphs(get_nested(content, "text")), fields)
