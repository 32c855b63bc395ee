"""Matrix: room events, as Element exports them."""

from typing import override

from app.parsers.fields import NOT_A_POST, InvalidRecordError, build_post
from app.parsers.platforms.base import Platform, get_nested, get_string
from app.parsers.post import IncomingPost, JsonObject, Record
from app.parsers.prose import join_fragments

_MEDIA_TYPES = frozenset({"m.image", "m.file", "m.audio", "m.video"})


class Matrix(Platform):
    title = "Matrix"
    source = "matrix"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        return "origin_server_ts" in values and "sender" in values

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        event, content = record.values, record.values.get("content")
        if event.get("type") == "m.room.encrypted":
            raise InvalidRecordError("The message is encrypted.", event.get("event_id"))
        if "state_key" in event or event.get("type") in ("m.reaction", "m.room.redaction"):
            raise InvalidRecordError(NOT_A_POST, event.get("event_id"))
        relation = get_nested(content, "m.relates_to")
        is_edit = get_nested(relation, "rel_type") == "m.replace"
        is_in_thread = get_nested(relation, "rel_type") == "m.thread"
        content = get_nested(content, "m.new_content") or content
        fields = {
            "id": get_nested(relation, "event_id") if is_edit else event.get("event_id"),
            "author": event.get("sender"),
            "author_id": event.get("sender"),
            "thread": get_nested(relation, "event_id") if is_in_thread else event.get("room_id"),
            "parent_id": get_nested(relation, "m.in_reply_to", "event_id"),
            "created_at": event.get("origin_server_ts"),
            "attachment_count": int(get_string(content, "msgtype") in _MEDIA_TYPES),
        }
        poll_text = get_nested(content, "m.text") or get_nested(content, "org.matrix.msc1767.text")
        return build_post(get_string(content, "body") or join_fragments(poll_text), fields)
