"""Reddit: dumps, API listings, tables made from them, and the CSV files of a data request."""

import re
from typing import Any, override

from app.parsers.fields import DELETED, DELETION_MARKERS, InvalidRecordError, build_post, join_paragraphs
from app.parsers.markup import unescape_basic_entities
from app.parsers.platforms.base import (
    ArchiveLayout,
    Platform,
    TableFormat,
    get_objects,
    get_string,
    unwrap_object,
)
from app.parsers.post import IncomingPost, JsonObject, Record

_TYPE_PREFIX = re.compile(r"^t[13]_")
_SUBMISSION_IN_URL = re.compile(r"/comments/(\w+)")


class Reddit(Platform):
    title = "Reddit"
    source = "reddit"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        values = unwrap_object(values, "data")
        return "created_utc" in values and ("body" in values or "selftext" in values)

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        item = unwrap_object(record.values, "data")
        body = get_string(item, "body") or get_string(item, "selftext")
        crossposts = [get_string(original, "selftext") for original in get_objects(item, "crosspost_parent_list")]
        parts = (item.get("title"), body, *crossposts)
        text = join_paragraphs(*(part for part in parts if isinstance(part, str) and part not in DELETION_MARKERS))
        if text is None and body in DELETION_MARKERS:
            raise InvalidRecordError(DELETED, item.get("id"))
        media = item.get("media_metadata")
        is_image_or_video = item.get("post_hint") in ("image", "hosted:video")
        fields = {
            "id": item.get("id"),
            "author": item.get("author"),
            "author_id": item.get("author_fullname"),
            "thread": item.get("link_id") or (item.get("id") if "title" in item else None),
            "parent_id": item.get("parent_id"),
            "created_at": item.get("created_utc"),
            "edited_at": item.get("edited"),
            "url": item.get("permalink"),
            "attachment_count": len(media) if isinstance(media, dict) else int(is_image_or_video),
        }
        _normalize_fields(fields)
        return build_post(text and unescape_basic_entities(text), fields)


def _normalize_fields(fields: JsonObject) -> None:
    for name in ("thread", "parent_id"):
        if isinstance(fields.get(name), str):
            fields[name] = _TYPE_PREFIX.sub("", fields[name])
    if get_string(fields, "url").startswith("/"):
        fields["url"] = f"https://www.reddit.com{fields['url']}"


def _matches_table(names: set[str], sample: list[JsonObject]) -> bool:
    return ("createdutc" in names or {"subreddit", "gildings"} <= names) and not names.isdisjoint(("body", "selftext"))


def _adjust_row(text: Any, fields: JsonObject, row: JsonObject) -> Any:
    _normalize_fields(fields)
    if "thread" not in fields and (match := _SUBMISSION_IN_URL.search(get_string(fields, "url"))):
        fields["thread"] = match[1]
    return text


TABLE = TableFormat("Reddit", "reddit", _matches_table, adjust_row=_adjust_row, has_own_titles=True)
ARCHIVE = ArchiveLayout(
    marker_pattern=re.compile(r"(^|/)(comment|post)_(headers|votes)\.csv$"),
    post_pattern=re.compile(r"(^|/)(posts|comments)\.csv$"),
    skipped_pattern=re.compile(r"\.csv$"),
)
