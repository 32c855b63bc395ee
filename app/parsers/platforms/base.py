"""The interface of a platform module, and accessors for untrusted JSON.

A module describes up to three things: JSON records (a Platform subclass), a table (a TableFormat), and the contents
of a zip export (an ArchiveLayout). `platforms/__init__.py` registers them.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from app.parsers.limits import MAX_LOOKUP_CHARACTERS, MAX_LOOKUP_ENTRIES
from app.parsers.post import IncomingPost, JsonObject, Record


@dataclass(frozen=True, slots=True)
class Export:
    """The data outside a record: the rest of its file, and the other files in the upload."""

    file_name: str
    iter_values: Callable[..., Iterator[Any]]  # rereads the file for the values at a path of keys
    iter_sibling_objects: Callable[[re.Pattern[str]], Iterator[JsonObject]]  # of the files whose names match
    shared_cache: dict[str, Any]  # shared by all the files in the upload

    def get_shared[T](self, key: str, load: Callable[[], T]) -> T:
        """Return the result of `load`, which is called once for each upload."""
        if key not in self.shared_cache:
            self.shared_cache[key] = load()
        value: T = self.shared_cache[key]
        return value


class Platform(ABC):
    """Parses one platform's JSON records. An instance serves one file."""

    title: ClassVar[str]
    source: ClassVar[str]
    has_nested_replies: ClassVar[bool] = True  # whether an array such as `replies` or `data` in a record holds posts

    def __init__(self, export: Export) -> None:
        self.export = export

    @staticmethod
    @abstractmethod
    def matches_record(values: JsonObject) -> bool:
        """Return whether `values` is one of this platform's records. Called for many objects, so it must be fast."""

    @staticmethod
    def matches_context(record: Record, export: Export) -> bool:
        """Return whether the enclosing objects or the file name identify a record that has no distinctive keys."""
        return False

    def get_source(self, first_record: Record) -> str:
        return self.source

    @abstractmethod
    def parse_record(self, record: Record) -> IncomingPost | None:
        """Raises InvalidRecordError if `record` is not a post. Returns None if it is part of another record's post."""


def _return_text(text: Any, fields: JsonObject, row: JsonObject) -> Any:
    return text


@dataclass(frozen=True, slots=True)
class TableFormat:
    """Adjusts the generic column mapping for one exporter's table."""

    title: str
    source: str | None
    matches_table: Callable[[set[str], list[JsonObject]], bool]  # receives normalized column names and sample rows
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # replaces entries of FIELD_NAMES
    adjust_row: Callable[[Any, JsonObject, JsonObject], Any] = _return_text  # returns the text; may change the fields
    has_own_titles: bool = False  # True if a repeated title is still part of each post
    is_open_ended: bool = True  # False if the columns are fixed, so that none can hold unread prose


@dataclass(frozen=True, slots=True)
class ArchiveLayout:
    """Classifies the members of a platform's zip export by name."""

    marker_pattern: re.Pattern[str]  # A zip file with such a member is this platform's export.
    post_pattern: re.Pattern[str]
    skipped_pattern: re.Pattern[str]  # the platform's other data, unless it matches another pattern
    lookup_pattern: re.Pattern[str] | None = None

    def is_lookup(self, name: str) -> bool:
        return bool(self.lookup_pattern and self.lookup_pattern.search(name))

    def is_skipped(self, name: str) -> bool:
        return bool(self.skipped_pattern.search(name)) and not (self.post_pattern.search(name) or self.is_lookup(name))


def get_nested(value: Any, *keys: str) -> Any:
    """Return `value[keys[0]][keys[1]]…`, or None if a key is missing or a value is not an object."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def get_string(value: Any, *keys: str) -> str:
    """Return the string or integer at `keys` as a string, or "" for any other value."""
    value = get_nested(value, *keys)
    return value if isinstance(value, str) else str(value) if isinstance(value, int) else ""


def get_objects(value: Any, *keys: str) -> list[JsonObject]:
    """Return the objects in the array at `keys`, or [] if there is no array."""
    value = get_nested(value, *keys)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def unwrap_object(value: JsonObject, key: str) -> JsonObject:
    """Return the object at `key`, or `value` itself if there is none."""
    inner = value.get(key)
    return inner if isinstance(inner, dict) else value


def find_in_ancestors(record: Record, *keys: str) -> Any:
    """Return the value at `keys` in the nearest enclosing object that has one, or None."""
    values = (get_nested(ancestor, *keys) for ancestor in reversed(record.ancestors))
    return next((value for value in values if value is not None), None)


def build_lookup(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return the non-empty `pairs` as a dictionary, up to the limits on a lookup table's size."""
    lookup: dict[str, str] = {}
    character_count = 0
    for key, value in pairs:
        if key and value and key not in lookup:
            character_count += len(key) + len(value)
            if len(lookup) >= MAX_LOOKUP_ENTRIES or character_count > MAX_LOOKUP_CHARACTERS:
                break
            lookup[key] = value
    return lookup
