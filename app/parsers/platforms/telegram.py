"""Telegram Desktop's result.json, for one chat or for a whole account."""

from typing import Any, override

from app.parsers.fields import NOT_A_POST, InvalidRecordError, build_post, join_paragraphs
from app.parsers.platforms.base import Platform, find_in_ancestors, get_nested, get_objects, get_string
from app.parsers.post import IncomingPost, JsonObject, Record


class Telegram(Platform):
    """Message ids restart in each chat. The chat's id is part of the source or, in an account export, of each id."""

    title = "Telegram"
    source = "telegram"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        if values.get("type") not in ("message", "service"):
            return False
        return "date_unixtime" in values or "text_entities" in values or ("text" in values and _has_sender(values))

    @override
    def get_source(self, first_record: Record) -> str:
        chat_id = get_string(first_record.ancestors[0], "id") if len(first_record.ancestors) == 1 else ""
        return f"{self.source}/{chat_id}" if chat_id else self.source

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        message = record.values
        chat_id = get_string(find_in_ancestors(record, "id"))
        id_prefix = f"{chat_id}/" if len(record.ancestors) > 1 else ""
        message_id, parent_id = get_string(message, "id"), get_string(message, "reply_to_message_id")
        text = join_paragraphs(
            _join_entities(message.get("text") or message.get("text_entities")),
            _join_entities(get_nested(message, "poll", "question")),
            *(_join_entities(answer.get("text")) for answer in get_objects(message, "poll", "answers")),
        )
        if text is None and message.get("type") == "service":
            raise InvalidRecordError(NOT_A_POST, id_prefix + message_id)
        fields = {
            "id": message_id and id_prefix + message_id,
            "author": message.get("from") or message.get("actor"),
            "author_id": message.get("from_id") or message.get("actor_id"),
            "thread": chat_id,
            "parent_id": id_prefix + parent_id if parent_id and "reply_to_peer_id" not in message else None,
            # `date` is in the exporting computer's time zone.
            "created_at": message.get("date_unixtime") or message.get("date"),
            "edited_at": message.get("edited_unixtime"),
            "attachment_count": int("photo" in message or "file" in message),
        }
        return build_post(text, fields)


def _has_sender(message: JsonObject) -> bool:
    return "from_id" in message or "actor_id" in message


def _join_entities(text: Any) -> str:
    """A text with a link, mention or formatting is a list of strings and `{"type", "text"}` objects."""
    entities = text if isinstance(text, list) else [text]
    return "".join(get_string(entity) or get_string(entity, "text") for entity in entities)
