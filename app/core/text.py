"""Text sanitization and tokenization."""

import re
import unicodedata

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def clean_text(text: str) -> str:
    """Replace NUL and lone surrogates, which a database cannot store, with U+FFFD. Offsets are preserved."""
    if text.isascii() and "\0" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


_MAX_WORD_LENGTH = 64
_IGNORED = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufe0f'’ʼ]")  # Accents, invisibles and apostrophes.
# Scripts that put no spaces between words, and emoji: each character is a word.
_UNSPACED = "\u0e00-\u0eff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")


def tokenize_text(text: str) -> list[str]:
    """Return words without case, accents or apostrophes: "Don't go to the CAFÉ" gives dont, go, to, the, cafe."""
    normalized_text = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold())
    return [word[:_MAX_WORD_LENGTH] for word in _WORD.findall(normalized_text)]
