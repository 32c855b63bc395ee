"""Validate raw field values and build a post. An invalid field is dropped with a warning; the post is kept."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from app.core.errors import AppError
from app.core.text import clean_text
from app.parsers.dates import parse_timestamp
from app.parsers.limits import MAX_NAME_CHARACTERS, MAX_POST_CHARACTERS, MAX_SOURCE_CHARACTERS, MAX_URL_CHARACTERS
from app.parsers.post import IncomingPost

NO_TEXT = "The row has no text."
DELETED = "The post was deleted or removed, and has no text."
NOT_A_POST = "The event is not a post."
DELETION_MARKERS = frozenset({"[deleted]", "[removed]"})

# How databases, pandas and spreadsheets write a missing value.
NULL_MARKERS = frozenset(
    {"", "-", "\\N", "NULL", "null", "(null)", "<null>", "nil", "None", "undefined", "NaN", "nan", "NaT"}
    | {"NA", "<NA>", "N/A", "n/a", "N/a", "n.a.", "N.A.", "#N/A", "#NULL!", "[NULL]", "--"}
    | DELETION_MARKERS
)
_INTEGRAL_FLOAT = re.compile(r"(\d{1,15})\.0+")
_ROUNDED_NUMBER = re.compile(r"\d(?:[.,]\d+[eE]\+?|[eE]\+)\d+|\d{16,}\.0+")
_TRUE_VALUE = re.compile(r"true|t|yes|y|x|[1-9]\d*(?:\.0)?", re.IGNORECASE)
_COUNT = re.compile(r"([0-9]{1,6})(?:\.0+)?")
_ID_TITLES = {"id": "id", "author_id": "author's id", "thread": "thread", "parent_id": "parent's id"}
_MAX_LENGTHS = {"source": MAX_SOURCE_CHARACTERS, "url": MAX_URL_CHARACTERS, "report_reason": MAX_POST_CHARACTERS}


class InvalidRecordError(AppError):
    """The record is not a post. The parser turns this into a RejectedRow."""

    def __init__(self, reason: str, post_id: object = None) -> None:
        super().__init__(reason)
        self.post_id = _to_string(post_id)[:MAX_NAME_CHARACTERS] or None


def join_paragraphs(*parts: object) -> str | None:
    """Join the distinct non-blank strings in `parts` with blank lines. Return None if there are none."""
    return "\n\n".join(dict.fromkeys(part for part in parts if isinstance(part, str) and part.strip())) or None


def build_post(
    text: object, fields: dict[str, Any], parse_date: Callable[[object], datetime | None] = parse_timestamp
) -> IncomingPost:
    """The keys of `fields` are attributes of IncomingPost. Raises InvalidRecordError if `text` is unusable."""
    if text is None:
        raise InvalidRecordError(NO_TEXT, fields.get("id"))
    if not isinstance(text, str):
        if type(text) is not int:
            raise InvalidRecordError("The text is a list, an object or a boolean, not a string.", fields.get("id"))
        text = str(text)
    if len(text) > MAX_POST_CHARACTERS:
        reason = f"The text has {len(text):,} characters; the limit is {MAX_POST_CHARACTERS:,}."
        raise InvalidRecordError(reason, fields.get("id"))

    post = IncomingPost(clean_text(text))
    for name, raw_value in fields.items():
        if raw_value is None:
            continue
        value = _to_string(raw_value)
        if name == "label":  # "None" is a valid label.
            _set_field(post, name, value)
        elif value in NULL_MARKERS:
            continue
        elif name in _ID_TITLES:
            _set_id(post, name, value)
        elif name == "created_at":
            post.created_at = parse_date(value)
            if post.created_at is None:
                post.warn("The date was not understood.")
        elif name == "edited_at":
            post.edited_at = parse_timestamp(value)
        elif name == "reported":
            post.reported = post.reported or bool(_TRUE_VALUE.fullmatch(value))
        elif name == "attachment_count":
            _set_attachment_count(post, value)
        elif name == "url" and not value.lower().startswith(("https://", "http://")):
            post.warn("The link is not a full web address, and was left out.")
        else:
            _set_field(post, name, value)
            post.reported = post.reported or name == "report_reason"
    return post


def _to_string(value: object) -> str:
    if isinstance(value, str):
        return clean_text(value.strip())
    return str(value) if isinstance(value, int | float) else ""


def _set_field(post: IncomingPost, name: str, value: str) -> None:
    max_length = _MAX_LENGTHS.get(name, MAX_NAME_CHARACTERS)
    if len(value) > max_length:
        post.warn(f"The {_ID_TITLES.get(name, name)} is over the limit of {max_length:,} characters, and was left out.")
    elif value:
        setattr(post, name, value)


def _set_id(post: IncomingPost, name: str, value: str) -> None:
    if not value.isalnum():
        # Different posts can share a rounded id, which would store one as an edit of another.
        if _ROUNDED_NUMBER.fullmatch(value):
            post.warn(f"The {_ID_TITLES[name]} was rounded by a spreadsheet, and was left out.")
            return
        if match := _INTEGRAL_FLOAT.fullmatch(value):
            value = match[1]
    _set_field(post, name, value)


def _set_attachment_count(post: IncomingPost, value: str) -> None:
    if match := _COUNT.fullmatch(value):
        post.attachment_count = int(match[1])
    else:
        post.warn("The attachment_count is not a whole number, and was left out.")
