"""Twitch chat, as TwitchDownloader saves it."""

from typing import override

from app.parsers.fields import build_post
from app.parsers.platforms.base import Platform, get_nested, get_objects, get_string
from app.parsers.post import IncomingPost, JsonObject, Record


class Twitch(Platform):
    title = "Twitch chat"
    source = "twitch"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        return "commenter" in values and isinstance(values.get("message"), dict)

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        comment = record.values
        fields = {
            "id": comment.get("_id") or comment.get("id"),
            "author": get_nested(comment, "commenter", "name") or get_nested(comment, "commenter", "display_name"),
            "author_id": get_nested(comment, "commenter", "_id"),
            "thread": comment.get("content_id"),
            "created_at": comment.get("created_at"),
        }
        if "contentOffsetSeconds" in comment:  # Twitch's GraphQL API
            commenter = comment.get("commenter")
            fields |= {"author": get_nested(commenter, "login"), "author_id": get_nested(commenter, "id")}
            fields["created_at"] = comment.get("createdAt")
        fragments = (get_string(fragment, "text") for fragment in get_objects(comment, "message", "fragments"))
        return build_post(get_string(comment, "message", "body") or "".join(fragments) or None, fields)
