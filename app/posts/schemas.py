"""A post as a program submits it."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from app.core.text import clean_text
from app.parsers import (
    MAX_NAME_CHARACTERS,
    MAX_POST_CHARACTERS,
    MAX_SOURCE_CHARACTERS,
    MAX_URL_CHARACTERS,
    IncomingPost,
    parse_timestamp,
)

MAX_ATTACHMENT_COUNT = 999_999


def _clean_string(value: Any) -> Any:
    return clean_text(value) if isinstance(value, str) else value


def _coerce_optional_string(value: Any) -> Any:
    """Accept an integer, as ids often are. A float fails validation, since it may have lost digits."""
    if type(value) is int:
        return str(value)
    return None if value == "" else _clean_string(value)


def _coerce_timestamp(value: Any) -> datetime | None:
    if value is None or value == "":
        return None
    timestamp = value if isinstance(value, datetime) else parse_timestamp(value)
    if timestamp is None:
        raise ValueError("not a time; write it as 2027-01-04T09:30:00Z")
    return timestamp


_AS_OPTIONAL_STRING = BeforeValidator(_coerce_optional_string)
Identifier = Annotated[str | None, Field(max_length=MAX_NAME_CHARACTERS), _AS_OPTIONAL_STRING]
Timestamp = Annotated[datetime | None, BeforeValidator(_coerce_timestamp)]


class SubmittedPost(BaseModel):
    text: Annotated[str, Field(max_length=MAX_POST_CHARACTERS), BeforeValidator(_clean_string)]
    source: Annotated[str | None, Field(max_length=MAX_SOURCE_CHARACTERS), _AS_OPTIONAL_STRING] = None
    id: Identifier = Field(None, description="The source's own id. The same id with new text is an edit.")
    author: Identifier = None
    author_id: Identifier = None
    thread: Identifier = None
    parent_id: Identifier = Field(None, description="The `id` of the post that this one answers, in the same source.")
    created_at: Timestamp = None
    edited_at: Timestamp = Field(None, description="An edit made after its author was erased is screened. Not stored.")
    url: Annotated[str | None, Field(max_length=MAX_URL_CHARACTERS), _AS_OPTIONAL_STRING] = None
    attachment_count: int | None = Field(
        0, ge=0, le=MAX_ATTACHMENT_COUNT, description="Images and other files, which are not screened."
    )
    reported: bool | None = Field(False, description="A reported post always goes to a moderator.")
    report_reason: Annotated[str | None, Field(max_length=MAX_POST_CHARACTERS), _AS_OPTIONAL_STRING] = Field(
        None, description="The reporter's words. It implies `reported`, and is screened too."
    )

    def to_incoming_post(self, source: str | None = None) -> IncomingPost:
        """`source` overrides the post's own."""
        overrides: dict[str, Any] = {
            "source": source or self.source,
            "reported": bool(self.reported),
            "attachment_count": self.attachment_count or 0,
        }
        return IncomingPost(**(vars(self) | overrides))
