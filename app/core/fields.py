"""Pydantic field types for user input."""

from typing import Annotated

from pydantic import BeforeValidator

from app.core.text import clean_text

# Postgres rejects NUL, and neither database stores a lone surrogate.
CleanText = Annotated[str, BeforeValidator(lambda value: clean_text(value) if isinstance(value, str) else value)]
# A form sends an empty string for a blank field.
type BlankAsNone[T] = Annotated[T | None, BeforeValidator(lambda value: None if value == "" else value)]
