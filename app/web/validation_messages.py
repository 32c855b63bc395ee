"""Pydantic validation errors as messages. They quote neither the input nor a regular expression."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

MAX_REPORTED_ERRORS = 5
_REQUIREMENT_BY_ERROR_TYPE = {
    "missing": "is required",
    "string_pattern_mismatch": "is not in the expected format",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_parsing": "must be a number",
}


def _get_field_path(error: Mapping[str, Any]) -> list[str | int]:
    return [part for part in error["loc"] if part not in ("body", "query", "path")]


def _get_message(error: Mapping[str, Any]) -> str:
    return str(error["msg"]).removeprefix("Value error, ")


def format_api_validation_errors(errors: Sequence[Any]) -> str:
    """Return one line that names each field by its JSON path, such as `posts.0.text: Field required`."""
    messages = []
    for error in errors[:MAX_REPORTED_ERRORS]:
        path = ".".join(map(str, _get_field_path(error))) or "request"
        is_pattern_error = error["type"] == "string_pattern_mismatch"
        messages.append(f"{path}: {'Input is not in the expected format' if is_pattern_error else _get_message(error)}")
    return "; ".join(messages)


def format_validation_errors(errors: Sequence[Any]) -> str:
    """Return one sentence per error for a page, such as `“Cleared days” must be a whole number.`"""
    return " ".join(dict.fromkeys(_format_sentence(error) for error in errors[:MAX_REPORTED_ERRORS]))


def _format_sentence(error: Mapping[str, Any]) -> str:
    field_name = " ".join(part for part in _get_field_path(error) if isinstance(part, str)).replace("_", " ")
    subject = f"“{field_name.capitalize()}”" if field_name else "The value"
    message = _get_message(error).rstrip(".")
    if requirement := _REQUIREMENT_BY_ERROR_TYPE.get(error["type"]):
        return f"{subject} {requirement}."
    if match := re.fullmatch(r"(?:Input|String|Value|List|URL) should (.*?)(?: after validation.*)?", message):
        return f"{subject} must {match[1]}."
    return f"{subject}: {message}." if field_name else f"{message[:1].upper()}{message[1:]}."
