"""Decode a file's bytes into lines of text."""

import codecs
import io
from collections.abc import Iterator
from typing import IO, TextIO

from app.core.errors import AppError
from app.parsers.limits import MAX_ROW_CHARACTERS
from app.parsers.options import AmbiguousInputError, QuestionOption

_ENCODING_LABELS = {
    "utf-8": "UTF-8, with some damaged characters",
    "utf-16-le": "UTF-16, with no byte-order mark",
    "cp1252": "Western European (Windows)",
    "mac-roman": "Western European (old Mac)",
    "cp1250": "Central European",
    "cp1251": "Cyrillic (Windows)",
    "koi8-r": "Cyrillic (KOI8-R)",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Chinese (simplified)",
    "big5hkscs": "Chinese (traditional)",
    "cp949": "Korean",
}
_CANDIDATES = [*_ENCODING_LABELS, "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]
# Encodings whose confidence is within this margin of the best are indistinguishable, as on a few accented letters.
_CONFIDENCE_MARGIN = 0.06
_MIN_CONFIDENCE = 0.12


def detect_encoding(sample: bytes) -> str:
    """Return the encoding of `sample`. Raises AmbiguousInputError if the detector is not confident."""
    if not sample:  # The file is ASCII.
        return "utf-8"
    import chardet

    results = chardet.detect_all(
        sample,
        ignore_threshold=True,
        prefer_superset=False,
        compat_names=False,
        include_encodings=_CANDIDATES,
        no_match_encoding=None,
    )
    best = results[0]
    tied = [result["encoding"] for result in results if result["confidence"] >= best["confidence"] - _CONFIDENCE_MARGIN]
    if best["encoding"] and len(tied) == 1 and best["confidence"] >= _MIN_CONFIDENCE:
        return best["encoding"]
    # Almost any bytes are valid Windows-1252, including UTF-8 with one truncated character, which it would garble.
    as_utf8 = sample.decode(errors="replace")
    is_mostly_utf8 = 2 * as_utf8.count("\ufffd") <= sum(not character.isascii() for character in as_utf8)
    if "cp1252" in tied and not is_mostly_utf8:
        return "cp1252"
    options = [QuestionOption(name, label) for name, label in _ENCODING_LABELS.items()]
    raise AmbiguousInputError("encoding", "The file is not text, or its encoding is unclear. Which is it in?", options)


def open_text(stream: IO[bytes], encoding: str, newline: str | None = None) -> TextIO:
    """Wrap `stream` in a decoder that drops a UTF-8 byte-order mark and replaces invalid bytes with U+FFFD."""
    try:
        is_utf8 = codecs.lookup(encoding).name == "utf-8"
        return io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else encoding, "replace", newline)
    except LookupError, ValueError:
        raise AppError(f"{encoding!r} is not the name of an encoding.") from None


def iter_bounded_lines(text: TextIO) -> Iterator[str | None]:
    """Yield each line with its ending, or None for a line longer than MAX_ROW_CHARACTERS. Closes `text`."""
    with text:
        while line := text.readline(MAX_ROW_CHARACTERS + 1):
            if len(line) <= MAX_ROW_CHARACTERS:
                yield line
                continue
            while line and not line.endswith(("\n", "\r")):
                line = text.readline(MAX_ROW_CHARACTERS)
            yield None
