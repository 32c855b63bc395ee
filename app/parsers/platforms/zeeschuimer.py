"""Zeeschuimer, a browser extension that saves what a website loads. Each line wraps one site's item in `data`."""

from typing import Any, override

from app.parsers.fields import build_post, join_paragraphs
from app.parsers.markup import convert_html_to_text
from app.parsers.platforms.base import Platform, get_objects, get_string, unwrap_object
from app.parsers.platforms.mastodon import Mastodon, parse_mastodon_status
from app.parsers.platforms.x_archive import XArchive, parse_tweet
from app.parsers.post import IncomingPost, JsonObject, Record
from app.parsers.prose import join_fragments

# Where TikTok, Douyin, Instagram, Threads, LinkedIn, Facebook, 9GAG, Imgur, Pinterest, RedNote and Gab keep each field.
_TEXT_PATHS = """title note_card.display_title note_card.title text desc description caption caption.text content
    note_card.desc commentary.text.text edge_media_to_caption.edges.0.node.text
    comet_sections.content.story.message.text"""
_FIELD_PATHS = {
    "id": "cid code shortcode aweme_id post_id id i updateMetadata.urn",
    "author": """author.uniqueId author.unique_id user.unique_id user.username owner.username creator.username
        pinner.username account.username author_info.un actor.name.text author.nickname user.nickname user_info.nickname
        note_card.user.nickname comet_sections.content.story.actors.0.name author""",
    "author_id": "author.id author.uid user.uid user.pk user.id owner.id user_info.user_id account_id",
    "thread": "aweme_id note_id",
    "parent_id": "reply_id",
    "created_at": "createTime create_time taken_at taken_at_timestamp creationTs created_at ca",
}


class Zeeschuimer(Platform):
    title = "Zeeschuimer"
    source = "zeeschuimer"
    has_nested_replies = False

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        return "source_platform" in values and isinstance(values.get("data"), dict)

    @override
    def get_source(self, first_record: Record) -> str:
        """Return the site's name, such as "tiktok". A file holds the items of one site."""
        site = get_string(first_record.values, "source_platform").removesuffix(".com")
        return "x" if site == "twitter" else site.removesuffix("-comments") or self.source

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        item = unwrap_object(record.values, "data")
        if XArchive.matches_record(item):
            return parse_tweet(item)
        if Mastodon.matches_record(item):  # Gab and Truth Social
            return parse_mastodon_status(item)
        fields: JsonObject = {
            name: next(filter(None, (_get_path(item, path) for path in paths.split())), None)
            for name, paths in _FIELD_PATHS.items()
        }
        fields["id"] = fields["id"] or record.values.get("item_id")
        if fields["parent_id"] == "0":
            fields["parent_id"] = None
        has_media = bool(item.get("video") or _get_path(item, "image_versions2.candidates.0.url"))
        fields["attachment_count"] = len(get_objects(item, "carousel_media")) or int(has_media)
        texts = [_get_path(item, path) for path in _TEXT_PATHS.split()]
        overlays = [join_fragments(sticker.get("stickerText")) for sticker in get_objects(item, "stickersOnItem")]
        return build_post(join_paragraphs(*texts, convert_html_to_text(get_string(item, "c")), *overlays), fields)


def _get_path(value: Any, path: str) -> str:
    """Return the string at a dotted `path`, in which `0` selects the first item of an array."""
    for key in path.split("."):
        if isinstance(value, list):
            value = value[0] if value and key == "0" else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return get_string(value)
