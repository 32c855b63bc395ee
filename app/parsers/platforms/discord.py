"""Discord: messages from the API or DiscordChatExporter, and the tables of an account's data package."""

from collections.abc import Iterator
from typing import Any, override

from app.parsers.fields import NOT_A_POST, InvalidRecordError, build_post, join_paragraphs
from app.parsers.platforms.base import (
    Export,
    Platform,
    TableFormat,
    find_in_ancestors,
    get_nested,
    get_objects,
    get_string,
)
from app.parsers.post import IncomingPost, JsonObject, Record

# DiscordChatExporter writes a sentence of its own as the content of these.
_SYSTEM_MESSAGE_TYPES = frozenset(
    {"RecipientAdd", "RecipientRemove", "Call", "ChannelIconChange", "ChannelPinnedMessage", "GuildMemberJoin"}
)
_DIRECT_MESSAGE_GUILD_ID = "0"


def parse_discord_message(message: JsonObject, guild_id: str = "", channel_id: str = "") -> IncomingPost:
    """The text includes forwarded messages, embeds and polls. Raises AppError if there is no text."""
    guild_id = guild_id or get_string(message, "guild_id")
    channel_id = channel_id or get_string(message, "channel_id")
    forwards = [
        message.get("forwardedMessage"),
        *(item.get("message") for item in get_objects(message, "message_snapshots")),
    ]
    parts = [message, *filter(None, forwards)]
    # The reference of a forward names the original message, which is not its parent.
    reference = None if len(parts) > 1 else message.get("reference") or message.get("message_reference")
    fields = {
        "id": message.get("id"),
        "author": get_nested(message, "author", "name") or get_nested(message, "author", "username"),
        "author_id": get_nested(message, "author", "id"),
        "thread": channel_id,
        "parent_id": get_nested(reference, "messageId") or get_nested(reference, "message_id"),
        "created_at": message.get("timestamp"),
        "edited_at": message.get("timestampEdited") or message.get("edited_timestamp"),
        "attachment_count": sum(len(get_objects(part, "attachments")) for part in parts),
    }
    if guild_id and channel_id and message.get("id"):
        guild_path = "@me" if guild_id == _DIRECT_MESSAGE_GUILD_ID else guild_id
        fields["url"] = f"https://discord.com/channels/{guild_path}/{channel_id}/{message['id']}"
    return build_post(join_paragraphs(*(text for part in parts for text in _iter_texts(part))), fields)


def _iter_texts(message: Any) -> Iterator[str]:
    yield get_string(message, "content")
    for embed in get_objects(message, "embeds"):
        yield get_string(embed, "title")
        yield get_string(embed, "description")
        for field in get_objects(embed, "fields"):
            yield get_string(field, "name")
            yield get_string(field, "value")
        yield get_string(embed, "footer", "text")
    yield get_string(message, "poll", "question", "text")
    for answer in get_objects(message, "poll", "answers"):
        yield get_string(answer, "poll_media", "text")
    for component in get_objects(message, "components"):
        yield from _iter_texts(component)


class Discord(Platform):
    title = "Discord"
    source = "discord"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        author = values.get("author")
        if not (isinstance(author, dict) and "content" in values and "timestamp" in values):
            return False
        return "discriminator" in author or "isBot" in author or "isPinned" in values or "mention_everyone" in values

    @staticmethod
    @override
    def matches_context(record: Record, export: Export) -> bool:
        has_location = all(find_in_ancestors(record, key, "id") for key in ("guild", "channel"))
        return has_location and "content" in record.values and "timestamp" in record.values

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        if get_string(record.values, "type") in _SYSTEM_MESSAGE_TYPES:
            raise InvalidRecordError(NOT_A_POST, record.values.get("id"))
        guild_id, channel_id = (get_string(find_in_ancestors(record, key, "id")) for key in ("guild", "channel"))
        return parse_discord_message(record.values, guild_id, channel_id)


CHAT_EXPORTER_TABLE = TableFormat(
    "Discord", "discord", lambda names, _: {"authorid", "author", "date", "content", "attachments"} <= names
)
DATA_PACKAGE_TABLE = TableFormat(
    "Discord", "discord", lambda names, _: names == {"id", "timestamp", "contents", "attachments"}
)
