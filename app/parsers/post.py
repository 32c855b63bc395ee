"""The types that parsing produces: a raw record, a post, or a rejected row."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

JsonObject = dict[str, Any]


@dataclass(slots=True)
class IncomingPost:
    text: str
    source: str | None = None
    id: str | None = None
    author: str | None = None
    author_id: str | None = None
    thread: str | None = None
    created_at: datetime | None = None
    url: str | None = None
    reported: bool = False
    line: int = 0
    warning: str | None = None  # A field was invalid or unread; the post is still screened.
    label: str | None = None
    parent_id: str | None = None  # the `id` of the post that this one answers, in the same source
    attachment_count: int = 0
    report_reason: str | None = None  # implies `reported`
    edited_at: datetime | None = None  # An edit made after its author's erasure is screened.

    def __post_init__(self) -> None:
        if self.report_reason:
            self.reported = True

    def warn(self, warning: str) -> None:
        self.warning = f"{self.warning} {warning}" if self.warning else warning


@dataclass(frozen=True, slots=True)
class RejectedRow:
    line: int  # 0 for a whole sheet or archive member
    reason: str
    id: str | None = None


class Record(NamedTuple):
    """A table row or JSON object whose values are not yet mapped to post fields."""

    line: int
    values: JsonObject
    warning: str | None = None
    ancestors: tuple[JsonObject, ...] = ()  # the enclosing JSON objects, outermost first
    array_key: str = ""  # the key of the JSON array that holds it
