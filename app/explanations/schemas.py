"""The narrative that a case shows."""

from typing import Literal, NamedTuple


class Narrative(NamedTuple):
    text: str
    by: Literal["llm", "built-in"]
