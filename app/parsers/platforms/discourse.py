"""Discourse: posts from topic JSON, /posts.json or a webhook, and tables with a `cooked` column."""

import re
from typing import Any, override
from urllib.parse import urljoin

from app.parsers.fields import NOT_A_POST, InvalidRecordError, build_post, join_paragraphs
from app.parsers.limits import MAX_LOOKUP_ENTRIES
from app.parsers.markup import convert_html_to_text
from app.parsers.platforms.base import Export, Platform, TableFormat, find_in_ancestors, get_string
from app.parsers.post import IncomingPost, JsonObject, Record

_SMALL_ACTION_POST_TYPE = 3
_IMAGE_OR_LINK_TAG = re.compile(r"<(?:img|video|audio|a)\b[^<>]*>")
_ALT_ATTRIBUTE = re.compile(r'\balt="(:[^"]*:)"')
_DECORATION_CLASS = re.compile(r'class="[^"]*\b(?:emoji|avatar|site-icon|thumbnail)\b')


def parse_discourse_post(post: JsonObject, site_url: str = "") -> IncomingPost:
    """The first post of a topic includes `topic_title`. Raises AppError if there is no text."""
    cooked = get_string(post, "cooked")
    title = post.get("topic_title") if post.get("post_number") == 1 else None
    fields = {
        "id": post.get("id"),
        "author": post.get("username"),
        "author_id": post.get("user_id"),
        "thread": post.get("topic_id"),
        "created_at": post.get("created_at"),
        "attachment_count": sum(map(_is_attachment_tag, _IMAGE_OR_LINK_TAG.findall(cooked))),
    }
    if site_url:
        fields["url"] = urljoin(site_url, get_string(post, "post_url") or f"{site_url}/p/{get_string(post, 'id')}")
    return build_post(join_paragraphs(title, get_string(post, "raw") or _convert_cooked_html(cooked)), fields)


class Discourse(Platform):
    title = "Discourse"
    source = "discourse"

    def __init__(self, export: Export) -> None:
        super().__init__(export)
        self._post_ids: dict[tuple[str | None, str], str | None] = {}  # by topic and post number

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        return "post_number" in values and "username" in values and ("cooked" in values or "raw" in values)

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        values = record.values
        if values.get("post_type") == _SMALL_ACTION_POST_TYPE and not values.get("cooked"):
            raise InvalidRecordError(NOT_A_POST, values.get("id"))
        post = parse_discourse_post({"topic_title": find_in_ancestors(record, "title")} | values)
        post.parent_id = self._post_ids.get((post.thread, get_string(values, "reply_to_post_number")))
        if (post_number := get_string(values, "post_number")) and len(self._post_ids) < MAX_LOOKUP_ENTRIES:
            self._post_ids[post.thread, post_number[:10]] = post.id
        return post


def _is_attachment_tag(tag: str) -> bool:
    return 'class="attachment"' in tag if tag.startswith("<a ") else not _DECORATION_CLASS.search(tag)


def _convert_cooked_html(cooked: str) -> str:
    """Discourse renders an emoji as an image whose `alt` is its shortcode."""
    return convert_html_to_text(_IMAGE_OR_LINK_TAG.sub(lambda tag: "".join(_ALT_ATTRIBUTE.findall(tag[0])), cooked))


def _adjust_row(text: Any, fields: JsonObject, row: JsonObject) -> Any:
    cooked = get_string(row, "cooked") or get_string(row, "post_cooked")
    has_raw_column = "raw" in row or "post_raw" in row
    return _convert_cooked_html(text) if isinstance(text, str) and cooked in text and not has_raw_column else text


TABLE = TableFormat(
    "Discourse",
    "discourse",
    lambda names, _: not names.isdisjoint(("cooked", "postcooked")),
    {"text": ("raw", "postraw", "cooked", "postcooked"), "label": ("label",)},
    _adjust_row,
)
