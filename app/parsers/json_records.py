"""Find the records in JSON: in an array, inside a wrapper object, or nested as replies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, takewhile
from operator import is_
from typing import Any

from app.parsers.column_names import FIELD_NAMES, IDENTITY_NAMES, TEXT_NAMES, normalize_name
from app.parsers.json_values import JsonValue
from app.parsers.limits import ROW_TOO_LONG
from app.parsers.platforms import detect_platform
from app.parsers.platforms.base import Platform, get_nested
from app.parsers.post import JsonObject, Record, RejectedRow
from app.parsers.prose import find_prose, is_metadata_name, join_fragments

OUTER_PREFIX = "outer:"  # marks a column that comes from an object enclosing the record

# Every item of an array with one of these keys is a record. In any other array, only the objects with a text are.
_POST_ARRAY_KEYS = frozenset(
    {"data", "items", "messages", "posts", "comments", "replies", "children", "statuses", "tweets", "results"}
    | {"records", "rows", "feed", "orderedItems", "answers"}
    | {"comments_v2", "group_comments_v2", "group_posts_v2", "comments_media_comments", "comments_reels_comments"}
)
_REPLY_ARRAY_KEYS = frozenset({"replies", "comments", "children", "answers"})
_NON_POST_KEYS = frozenset({"includes", "errors", "meta"})
_MAX_COLUMN_DEPTH = 3

Ancestors = tuple[JsonObject, ...]


@dataclass(frozen=True, slots=True)
class RecordFinder:
    text_column: str | None = None
    platform: type[Platform] | None = None  # the file's platform, once known, which is tested first for speed

    def iter_records(self, values: Iterable[JsonValue | RejectedRow]) -> Iterator[Record | RejectedRow]:
        for item in values:
            if isinstance(item, RejectedRow):
                yield item
            elif not item.is_item:
                # An object with its own text is split into members only if it is over the row limit.
                if len(item.path) == 1 and self._is_text_key(item.path[0]):
                    yield RejectedRow(item.line, ROW_TOO_LONG)
            elif _NON_POST_KEYS.isdisjoint(item.path):
                key = item.path[-1] if item.path else ""
                is_record = not item.path or key in _POST_ARRAY_KEYS
                for value, ancestors, array_key in self._iter_posts(item.value, item.ancestors, key, is_record):
                    if isinstance(value, dict | str):
                        fields = value if isinstance(value, dict) else {"text": value}
                        yield Record(item.line, fields, None, ancestors, array_key)
                    else:
                        yield RejectedRow(item.line, "The row is not a JSON object.")

    def iter_flat_records(self, values: Iterable[JsonValue | RejectedRow]) -> Iterator[Record | RejectedRow]:
        """Yield records as table rows: nested keys become columns such as `author.name`.

        A nested reply gains `parent_id`. The first record in a wrapper gains the wrapper's prose as columns.
        """
        ancestors: Ancestors = ()
        post_flags: list[bool] = []  # whether each of `ancestors` is a post; a wrapper can be large, so this is cached
        for record in self.iter_records(values):
            if isinstance(record, RejectedRow):
                yield record
                continue
            columns = self._flatten_object(record.values)
            if record.ancestors is not ancestors:
                shared_count = len(list(takewhile(bool, map(is_, ancestors, record.ancestors, strict=False))))
                ancestors, post_flags = record.ancestors, post_flags[:shared_count]
                for ancestor in ancestors[shared_count:]:
                    post_flags.append(self._is_post(ancestor))
                    if not any(post_flags):
                        columns = columns | self._find_wrapper_prose(ancestor)
            if record.array_key in _REPLY_ARRAY_KEYS and any(post_flags):
                columns = _add_parent_id(columns, list(compress(ancestors, post_flags))[-1])
            yield Record(record.line, columns)

    def is_wrapper(self, value: JsonObject) -> bool:
        return not self._is_post(value) and self._contains_posts(value)

    def is_standalone_post(self, value: JsonObject) -> bool:
        """Return whether an object that is not in an array is a post, rather than a field such as {"message": "OK"}."""
        return bool(self._detect_platform(value)) or (_has_identity(value) and self._is_post(value))

    def _is_text_key(self, key: str) -> bool:
        return key == self.text_column or normalize_name(key) in TEXT_NAMES

    def _detect_platform(self, value: JsonObject) -> type[Platform] | None:
        return self.platform if self.platform and self.platform.matches_record(value) else detect_platform(value)

    def _is_post(self, value: JsonObject) -> bool:
        if isinstance(value.get("text") or value.get("body"), str):  # fast path for the common case
            return True
        if self.platform and self.platform.matches_record(value):
            return True
        if self.text_column and get_nested(value, *self.text_column.split(".")) is not None:
            return True
        for key, field in value.items():
            if not self._is_text_key(key):
                continue
            if not isinstance(field, dict | list):
                return True
            if _is_fragmented_text(field) and (key == "text" or _has_identity(value)):
                return True
        return detect_platform(value) is not None

    def _contains_posts(self, value: JsonObject) -> bool:
        return any(True for _ in self._iter_wrapped_posts(value, ()))

    def _iter_posts(
        self, value: Any, ancestors: Ancestors, array_key: str, is_record: bool
    ) -> Iterator[tuple[Any, Ancestors, str]]:
        """Yield each post in `value` with its ancestors and array key; or, if none and `is_record`, `value` itself."""
        if isinstance(value, dict) and self._is_post(value):
            yield value, ancestors, array_key
            if not _POST_ARRAY_KEYS.isdisjoint(value):
                platform = self._detect_platform(value)
                if platform is None or platform.has_nested_replies:
                    yield from self._iter_replies(value, ancestors)
            return
        posts = []
        if isinstance(value, dict):
            posts = list(self._iter_wrapped_posts(value, ancestors))
            # In {"user": …, "entry": {"id": …, "text": …}}, the outer object has fields of the post too.
            if is_record and len(posts) == 1 and not posts[0][2] and not self._detect_platform(posts[0][0]):
                posts = []
        elif isinstance(value, list):
            items = (item for item in value if isinstance(item, dict))
            posts = [post for item in items for post in self._iter_posts(item, ancestors, array_key, is_record)]
        yield from posts or ([(value, ancestors, array_key)] if is_record else [])

    def _iter_wrapped_posts(self, wrapper: JsonObject, ancestors: Ancestors) -> Iterator[tuple[Any, Ancestors, str]]:
        ancestors = (*ancestors, wrapper)
        for key, field in wrapper.items():
            if key in _NON_POST_KEYS:
                continue
            if isinstance(field, dict) and self.is_standalone_post(field):
                yield from self._iter_posts(field, ancestors, "", is_record=True)
            elif isinstance(field, dict):
                yield from self._iter_wrapped_posts(field, ancestors)
            elif isinstance(field, list):
                for item in field:
                    if isinstance(item, dict) or (key == "posts" and isinstance(item, str)):
                        yield from self._iter_posts(item, ancestors, key, is_record=key in _POST_ARRAY_KEYS)

    def _iter_replies(self, post: JsonObject, ancestors: Ancestors) -> Iterator[tuple[Any, Ancestors, str]]:
        ancestors = (*ancestors, post)
        for key, field in post.items():
            if key not in _POST_ARRAY_KEYS:
                continue
            if isinstance(field, dict):
                yield from self._iter_replies(field, ancestors)
            elif isinstance(field, list):
                for item in field:
                    if isinstance(item, dict):
                        yield from self._iter_posts(item, ancestors, key, is_record=False)

    def _find_wrapper_prose(self, wrapper: JsonObject) -> JsonObject:
        return {
            OUTER_PREFIX + key: prose
            for key, field in wrapper.items()
            if key not in _NON_POST_KEYS
            and not is_metadata_name(key)
            and not self._contains_posts({key: field})
            and (prose := find_prose(field))
        }

    def _flatten_object(self, value: JsonObject, prefix: str = "") -> JsonObject:
        if not prefix and {dict, list}.isdisjoint(map(type, value.values())):
            return value
        columns = {}
        for key, field in value.items():
            if isinstance(field, list) and key in _POST_ARRAY_KEYS:  # Replies are records of their own.
                field = [item for item in field if not (isinstance(item, dict) and self._contains_posts({"": [item]}))]
            is_expandable = isinstance(field, dict) and field and prefix.count(".") < _MAX_COLUMN_DEPTH - 1
            if is_expandable and not (self._is_text_key(key) and _has_only_unnamed_text(field)):
                columns.update(self._flatten_object(field, f"{prefix}{key}."))
            else:
                columns[prefix + key] = field
        return columns


def iter_values_at(values: Iterable[JsonValue | RejectedRow], *path: str) -> Iterator[Any]:
    """Yield the value at `path` in each top-level object, or its items if it is an array."""
    for item in values:
        if isinstance(item, JsonValue) and item.path == path[: len(item.path)]:
            value = get_nested(item.value, *path[len(item.path) :])
            yield from value if isinstance(value, list) else [] if value is None else [value]


def _has_identity(value: JsonObject) -> bool:
    return not IDENTITY_NAMES.isdisjoint(map(normalize_name, value))


def _is_fragmented_text(value: JsonObject | list[Any]) -> bool:
    """Return whether `value` is one post's text in fragments or in a nested object, rather than one or more posts."""
    objects = [value] if isinstance(value, dict) else [item for item in value if isinstance(item, dict)]
    return not any(map(_has_identity, objects)) and join_fragments(value) is not None


def _has_only_unnamed_text(value: JsonObject) -> bool:
    """Return whether the text in `value` is under a key such as `runs`, which would not be detected as a column."""
    return TEXT_NAMES.isdisjoint(map(normalize_name, value)) and _is_fragmented_text(value)


def _add_parent_id(columns: JsonObject, parent: JsonObject) -> JsonObject:
    if any(normalize_name(name) in FIELD_NAMES["parent_id"] for name in columns):
        return columns
    values = {normalize_name(key): value for key, value in parent.items()}
    return columns | {"parent_id": next((values[name] for name in FIELD_NAMES["id"] if name in values), None)}
