"""Text normalization: texts that read the same to a person get the same score."""

import html
import re
import unicodedata
from itertools import islice

# U+FDFA and U+FDFB are visible, but NFKC expands each to a whole phrase.
_REMOVED_CHARACTER = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    "\ud800-\udfff\ufdfa\ufdfb\ufe00-\ufe0f\ufeff\ufffd\U0001f3fb-\U0001f3ff\U000e0000-\U000e0fff]"
)
# No code point has this many digits, and `html.unescape` raises ValueError above 4,300.
_OVERLONG_CHARACTER_REFERENCE = re.compile(r"&#\d{20,};?")
_ASCII_PUNCTUATION = str.maketrans("‘’ʼ´“”–—", "''''\"\"--")
# Cyrillic and Greek homoglyphs, replaced only in a word that also has Latin letters.
_HOMOGLYPHS = str.maketrans("аеорсухіјѕкԁαικορυν", "aeopcyxijskdaikopuv")
_MIXED_SCRIPT_WORD = re.compile(r"\b(?=\w*[a-z])(?=\w*[\u0370-\u052f])\w+")
_LINK = re.compile(r"(?:https?://|\bwww\.)[^\s)\]]+")
_LINK_OR_HANDLE = re.compile(rf"{_LINK.pattern}|(?<![\w@])@\w+")
_EMOJI_RUN = re.compile("[\u2600-\u27bf\U0001f300-\U0001faff]+")
_REPEATED_PUNCTUATION = re.compile(r"([^\w\s]|_)\1+")
_REPEATED_LETTER = re.compile(r"([^\W\d])\1{2,}")
# An emoji's name costs about eight tokens, so these limits bound what emoji add to the encoder's work.
_MAX_EMOJI_PER_RUN = 4
_MAX_EMOJI_RUNS_PER_SENTENCE = 3
_MAX_EMOJI_RUNS_PER_POST = 300


def has_link(text: str) -> bool:
    return bool(_LINK.search(text.lower()))


def strip_markup(text: str) -> str:
    """Return `text` in lower case and NFKC, without character references, invisible characters, links or handles."""
    text = _REMOVED_CHARACTER.sub("", html.unescape(_OVERLONG_CHARACTER_REFERENCE.sub(" ", text)))
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_ASCII_PUNCTUATION)).lower()
        text = _MIXED_SCRIPT_WORD.sub(lambda match: match[0].translate(_HOMOGLYPHS), text)
    return _LINK_OR_HANDLE.sub(" ", text.lower())


def normalize_text(text: str) -> str:
    """Return the tokenizer's input. The first emoji become their Unicode names, and the others are dropped."""
    text = strip_markup(text)
    if not text.isascii():
        text = _EMOJI_RUN.sub(" ", _EMOJI_RUN.sub(_format_emoji_names, text, count=_MAX_EMOJI_RUNS_PER_SENTENCE))
    return " ".join(_REPEATED_LETTER.sub(r"\1\1", _REPEATED_PUNCTUATION.sub(r"\1", text)).split())


def mask_excess_emoji(text: str) -> str:
    """Replace each emoji beyond a post's limit with a space, so that offsets in `text` stay valid."""
    if text.isascii() or not (run := next(islice(_EMOJI_RUN.finditer(text), _MAX_EMOJI_RUNS_PER_POST, None), None)):
        return text
    return text[: run.start()] + _EMOJI_RUN.sub(lambda match: " " * len(match[0]), text[run.start() :])


def _format_emoji_names(run: re.Match[str]) -> str:
    distinct_emoji = list(dict.fromkeys(run[0]))[:_MAX_EMOJI_PER_RUN]
    return "".join(f" :{unicodedata.name(emoji, '').lower()}" for emoji in distinct_emoji) + ": "
