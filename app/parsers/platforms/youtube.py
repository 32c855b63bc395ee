"""YouTube comments: the Data API, youtube-comment-downloader, yt-dlp, and Google Takeout."""

import json
from typing import Any, override

from app.parsers.fields import build_post
from app.parsers.markup import convert_html_to_text
from app.parsers.platforms.base import Platform, TableFormat, find_in_ancestors, get_nested, get_objects, get_string
from app.parsers.post import IncomingPost, JsonObject, Record


class YouTubeApi(Platform):
    title = "YouTube comments"
    source = "youtube"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        snippet = values.get("snippet")
        return isinstance(snippet, dict) and not {"topLevelComment", "textDisplay", "textOriginal"}.isdisjoint(snippet)

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        item = record.values
        comment = get_nested(item, "snippet", "topLevelComment") or item
        snippet, comment_id = get_nested(comment, "snippet"), get_string(comment, "id") or get_string(item, "id")
        fields = {
            "id": comment_id,
            "author": get_nested(snippet, "authorDisplayName"),
            "author_id": get_nested(snippet, "authorChannelId", "value"),
            "parent_id": get_nested(snippet, "parentId"),
            "created_at": get_nested(snippet, "publishedAt"),
            "edited_at": get_nested(snippet, "updatedAt"),
        }
        _add_thread_fields(fields, get_string(item, "snippet", "videoId") or get_string(snippet, "videoId"))
        text = get_string(snippet, "textOriginal") or convert_html_to_text(get_string(snippet, "textDisplay"))
        return build_post(text or None, fields)


class YouTubeDownload(Platform):
    """youtube-comment-downloader and yt-dlp. Both estimate a comment's date from words such as "2 days ago"."""

    title = "YouTube comments"
    source = "youtube"

    @staticmethod
    @override
    def matches_record(values: JsonObject) -> bool:
        is_downloader = "cid" in values and ("votes" in values or "time_parsed" in values)
        return "text" in values and (is_downloader or "author_is_uploader" in values)

    @override
    def parse_record(self, record: Record) -> IncomingPost:
        comment = record.values
        fields = {
            "id": comment.get("cid") or comment.get("id"),
            "author": comment.get("author"),
            "author_id": comment.get("channel") or comment.get("author_id"),
            "parent_id": None if comment.get("parent") == "root" else comment.get("parent"),
            "created_at": comment.get("time_parsed") or comment.get("timestamp"),
        }
        is_youtube_video = find_in_ancestors(record, "extractor") == "youtube"
        _add_thread_fields(fields, get_string(find_in_ancestors(record, "id")) if is_youtube_video else "")
        return build_post(get_string(comment, "text") or None, fields)


def _add_thread_fields(fields: JsonObject, video_id: str) -> None:
    """A thread is a top-level comment with its replies. A reply's id is `<top-level id>.<suffix>`."""
    comment_id = get_string(fields, "id")
    top_level_id, separator, _ = comment_id.partition(".")
    fields["parent_id"] = fields.get("parent_id") or (top_level_id if separator else None)
    fields["thread"] = top_level_id if separator else fields["parent_id"] or comment_id
    if video_id:
        fields["url"] = f"https://www.youtube.com/watch?v={video_id}&lc={comment_id}"


def _adjust_takeout_row(text: Any, fields: JsonObject, row: JsonObject) -> Any:
    """Takeout writes a comment as JSON: comma-separated segments, or an object with `takeoutSegments`."""
    _add_thread_fields(fields, get_string(row, "Video ID"))
    try:
        values = get_objects(json.loads(f"[{text}]", strict=False))
    except ValueError, RecursionError:
        return text
    segments = [segment for value in values for segment in get_objects(value, "takeoutSegments") or [value]]
    return "".join(get_string(segment, "text") for segment in segments) if segments else text


def _adjust_downloader_row(text: Any, fields: JsonObject, row: JsonObject) -> Any:
    _add_thread_fields(fields, "")
    return text


TAKEOUT_TABLE = TableFormat(
    "YouTube",
    "youtube",
    lambda names, _: not names.isdisjoint(("commentcreatetimestamp", "livechatcreatetimestamp")),
    {
        "text": ("commenttext", "livechattext"),
        "id": ("commentid", "livechatid"),
        "author_id": ("channelid",),
        "created_at": ("commentcreatetimestamp", "livechatcreatetimestamp"),
        "thread": (),
    },
    _adjust_takeout_row,
    is_open_ended=False,
)
DOWNLOADER_TABLE = TableFormat(
    "YouTube",
    "youtube",
    lambda names, _: {"cid", "text", "channel", "votes"} <= names,
    {"author_id": ("channel",), "created_at": ("timeparsed",), "thread": ()},
    _adjust_downloader_row,
)
