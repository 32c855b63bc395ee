"""Masks identifiers in a post before its text is sent to a language model."""

import re
from functools import cached_property

# Each branch starts at a token boundary or has a bounded length, so the scan stays linear on any input.
_IDENTIFIER = re.compile(
    r"""
      (?P<link>    (?:https?://|\bwww\.)\S+
                 | (?<![\w.-])[\w-]+(?:\.[\w-]+){0,4}\.(?:com|org|net|me|gg|io|app|social)/\S+ )
    | (?P<email>   (?<![\w.+'%@＠-])[\w.+'%-]+[@＠][\w-]+(?:\.[\w-]+)+ )
    | (?P<handle>  [@＠]\w+(?:[.-]\w+)*(?:@[\w-]+(?:\.[\w-]+)+)?
                 | <@[!&]?\d+> | (?<!\w)/?u/[\w-]+ | \b\w{2,32}\#\d{4}\b )
    | (?P<phone>   (?<!\d)(?!\d{4}-\d\d-\d\d(?![\d-]))\+?\(?\d(?:[\s().\u2010-\u2015/-]{0,3}\d){6,} )
    """,
    re.VERBOSE | re.IGNORECASE,
)


class MaskedText:
    """A text whose handles, emails, phone numbers and links read `[handle]`, `[email]`, `[phone]` and `[link]`."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _identifiers(self) -> list[re.Match[str]]:
        return list(_IDENTIFIER.finditer(self._text))

    def get_slice(self, start: int, end: int) -> str:
        """Return `text[start:end]`, masked even where the slice holds only part of an identifier."""
        parts = []
        for match in self._identifiers:
            if match.start() < end and match.end() > start:
                parts += [self._text[start : match.start()], f"[{match.lastgroup}]"]
                start = match.end()
        return "".join([*parts, self._text[start:end]])


def mask_text(text: str) -> str:
    return MaskedText(text).get_slice(0, len(text))
