"""Stream JSON text as values with their line numbers, in bounded memory.

The standard decoder does the parsing: unlike the faster ones, it keeps lone surrogates and integers of any length.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, TextIO

from app.core.errors import AppError, TooLargeError
from app.parsers.encoding import iter_bounded_lines
from app.parsers.limits import MAX_JSON_NESTING, MAX_ROW_CHARACTERS, ROW_TOO_LONG
from app.parsers.post import JsonObject, RejectedRow

_ASSIGNMENT = r"(?:(?:window\.YTD|Grailbird\.data)\.[\w.]+\s*=)?"  # An X archive's files are JavaScript.
_JSON_START = re.compile(rf'\s*+{_ASSIGNMENT}\s*+(?:[\[\s]*+\{{\s*["}}]|\[[\[\s]*+(?:"|\]\s*$))')
_SEPARATORS = re.compile(r"[\s,;:\ufeff]*")
_POST_ARRAY_START = re.compile(r'"(?:messages|posts|comments|children|data)"\s*:\s*\[')
_POST_ARRAY_SEARCH_CHARACTERS = 2_000
_MAX_WRAPPER_FIELDS = 100
_TOO_DEEP = f"The JSON is nested deeper than the limit of {MAX_JSON_NESTING} levels."

# Floats stay strings, so that an id which was rounded to one can be detected.
_decode_json = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, strict=False).raw_decode


class JsonValue(NamedTuple):
    line: int
    path: tuple[str, ...]  # the keys that lead to the value, or to its array
    value: Any
    is_item: bool = True  # False for a scalar field of a wrapper object
    # The enclosing objects, outermost first. One that is over MAX_ROW_CHARACTERS holds only its earlier small fields.
    ancestors: tuple[JsonObject, ...] = ()


class ObjectClassifier(Protocol):
    def is_wrapper(self, value: JsonObject) -> bool: ...
    def is_standalone_post(self, value: JsonObject) -> bool: ...


def is_json(head: str) -> bool:
    return bool(_JSON_START.match(head)) or is_json_lines(head)


def is_json_lines(head: str) -> bool:
    lines = [line.strip() for line in head.lstrip().split("\n", 20)[:20] if line.strip()]
    if len(lines) < 2 or lines[0] == "{" or lines[0].endswith("["):
        return False
    if lines[0].startswith(("[", "window.", "Grailbird.")):
        return False
    is_object = [line.startswith("{") and '"' in line and line.endswith(("}", "},")) for line in lines]
    return is_object[0] or 2 * sum(is_object) >= len(is_object)


def iter_line_values(text: TextIO) -> Iterator[JsonValue | RejectedRow]:
    """Parse JSON Lines. An invalid line is rejected, and parsing continues with the next."""
    for line_number, line in enumerate(iter_bounded_lines(text), 1):
        if line is None:
            yield RejectedRow(line_number, ROW_TOO_LONG)
            continue
        line = line.strip()
        position = _skip_separators(line, 0)
        while position < len(line):  # Concatenated files can leave two values on one line.
            try:
                value, end = _decode_json(line, position)
            except (ValueError, RecursionError) as error:
                is_too_deep = isinstance(error, RecursionError)
                yield RejectedRow(line_number, _TOO_DEEP if is_too_deep else "It is not valid JSON, or is cut off.")
                break
            yield _check_limits(JsonValue(line_number, (), value), line, position, end)
            position = _skip_separators(line, end)


def iter_document_values(text: TextIO, classifier: ObjectClassifier) -> Iterator[JsonValue | RejectedRow]:
    """Yield the items of top-level arrays, and top-level objects: whole, or by member if huge or a wrapper."""
    with text:
        yield from _Scanner(text, classifier).iter_values()


class _Scanner:
    """A sliding window over the text that always holds the whole next value, unless that is over the row limit."""

    def __init__(self, text: TextIO, classifier: ObjectClassifier) -> None:
        self._text = text
        self._classifier = classifier
        self._window = text.read(MAX_ROW_CHARACTERS)
        self._is_at_end = False
        assignment = re.match(rf"\s*{_ASSIGNMENT}", self._window)
        self._position = assignment.end() if assignment else 0
        self._line, self._line_position = 1, 0

    def iter_values(self) -> Iterator[JsonValue | RejectedRow]:
        while character := self._get_next_character():
            if character == "[":
                yield from self._iter_array((), ())
            elif character == "{" and ((value := self._try_decode()) is None or self._classifier.is_wrapper(value)):
                yield from self._iter_object((), (), value)
            else:
                yield self._read_item((), ())

    def _iter_array(
        self, path: tuple[str, ...], ancestors: tuple[JsonObject, ...]
    ) -> Iterator[JsonValue | RejectedRow]:
        self._position += 1
        while (character := self._get_next_character()) != "]":
            # An item can be a wrapper of any size, as each chat in a full Telegram export is.
            search_end = self._position + _POST_ARRAY_SEARCH_CHARACTERS
            is_candidate = character == "{" and _POST_ARRAY_START.search(self._window, self._position, search_end)
            if is_candidate and self._try_decode() is None:
                yield from self._iter_object(path, ancestors, None)
            else:
                yield self._read_item(path, ancestors)
        self._position += 1

    def _iter_object(
        self, path: tuple[str, ...], ancestors: tuple[JsonObject, ...], decoded: JsonObject | None
    ) -> Iterator[JsonValue | RejectedRow]:
        """`decoded` is the whole object, or None if it is too large or is invalid."""
        if len(path) > MAX_JSON_NESTING:
            raise TooLargeError(f"Line {self._get_line(self._position)}: {_TOO_DEEP}")
        wrapper = {} if decoded is None else decoded
        ancestors = (*ancestors, wrapper)
        self._position += 1
        while self._get_next_character() != "}":
            key = str(self._read_value())
            character = self._get_next_character()
            value = None
            if character == "[":
                yield from self._iter_array((*path, key), ancestors)
            elif character != "{":
                line, value = self._get_line(self._position), self._read_value()
                yield JsonValue(line, (*path, key), value, False, ancestors)
            elif (value := self._try_decode()) is not None and self._classifier.is_standalone_post(value):
                yield self._read_item((*path, key), ancestors)
                continue
            else:
                yield from self._iter_object((*path, key), ancestors, value)
            if decoded is None and value is not None and len(wrapper) < _MAX_WRAPPER_FIELDS:
                wrapper[key] = value
        self._position += 1

    def _get_next_character(self) -> str:
        """Skip separators, refill the window, and return the next character without consuming it; "" at the end."""
        while True:
            self._position = _skip_separators(self._window, self._position)
            if self._is_at_end or len(self._window) - self._position > MAX_ROW_CHARACTERS:
                return self._window[self._position : self._position + 1]
            self._get_line(self._position)
            chunk = self._text.read(MAX_ROW_CHARACTERS)
            self._window, self._is_at_end = self._window[self._position :] + chunk, not chunk
            self._position = self._line_position = 0

    def _try_decode(self) -> JsonObject | None:
        """Return the next object without consuming it, or None if it is invalid or over a limit."""
        try:
            value, end = _decode_json(self._window, self._position)
        except ValueError, RecursionError:
            return None
        if end - self._position > MAX_ROW_CHARACTERS or _is_too_deep(value, self._window, self._position, end):
            return None
        decoded: JsonObject = value
        return decoded

    def _read_item(self, path: tuple[str, ...], ancestors: tuple[JsonObject, ...]) -> JsonValue | RejectedRow:
        start = self._position
        item = JsonValue(self._get_line(start), path, self._read_value(), True, ancestors)
        return _check_limits(item, self._window, start, self._position)

    def _read_value(self) -> Any:
        try:
            value, self._position = _decode_json(self._window, self._position)
        except RecursionError:
            raise TooLargeError(f"Line {self._get_line(self._position)}: {_TOO_DEEP}") from None
        except ValueError as error:
            error_position = getattr(error, "pos", self._position)
            if error_position < len(self._window) - 8 and not str(error).startswith("Unterminated"):
                raise AppError(f"The JSON is not valid at line {self._get_line(error_position)}.") from None
            if self._is_at_end:
                raise AppError(f"The JSON is cut off or not valid at line {self._get_line(error_position)}.") from None
            raise TooLargeError(f"Line {self._get_line(self._position)}: {ROW_TOO_LONG}") from None
        return value

    def _get_line(self, position: int) -> int:
        """Return the line number at `position`, which must not precede that of the previous call."""
        self._line += self._window.count("\n", self._line_position, position)
        self._line_position = position
        return self._line


def _skip_separators(text: str, position: int) -> int:
    if text[position : position + 1] in ("{", ""):
        return position
    match = _SEPARATORS.match(text, position)
    return match.end() if match else position


def _check_limits(item: JsonValue, text: str, start: int, end: int) -> JsonValue | RejectedRow:
    if end - start > MAX_ROW_CHARACTERS:
        return RejectedRow(item.line, ROW_TOO_LONG)
    return RejectedRow(item.line, _TOO_DEEP) if _is_too_deep(item.value, text, start, end) else item


def _is_too_deep(value: Any, text: str, start: int, end: int) -> bool:
    """`text[start:end]` is the source of `value`. Counting its brackets usually avoids the traversal."""
    bracket_count = text.count("{", start, end) + text.count("[", start, end)
    if bracket_count <= MAX_JSON_NESTING or not isinstance(value, dict | list):
        return False
    level = [value]
    for _ in range(MAX_JSON_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
