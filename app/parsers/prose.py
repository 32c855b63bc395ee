"""Find text in raw values: the fragments of a post's text, and prose in fields that are not mapped to a post."""

import re
from collections.abc import Iterator
from functools import lru_cache

from app.parsers.column_names import MAX_COLUMN_NAME_LENGTH, TEXT_NAMES, normalize_name
from app.parsers.markup import convert_html_to_text

_FRAGMENT_KEYS = TEXT_NAMES | {"runs", "fragments", "segments", "parts", "elements", "simpletext", "value"}
# A whitespace-delimited word of letters, which excludes URLs, handles, numbers and identifiers.
_WORD = re.compile(r"""(?<!\S)["'(\[*_“‘]{0,3}+([^\W\d_]++(?:['’-][^\W\d_]++)*+)(?=[^\w\s]*+(?!\S)|[,.!?…]++\w)""")
# Scripts that are written without spaces: Thai, kana and CJK ideographs.
_UNSPACED_PHRASE = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{6,}")
# Fields that describe an account, a place, a time or a client. Their words are not part of a post.
_METADATA_NAME = re.compile(
    r"^(user|author|owner|account|commenter|creator|sender|profile|member|participant)s?(meta)?($|[._ /])"
    r"|(^|[._ /:])(bio|location|place|address|city|country|agent|timezone|date|time|timestamp|created|updated|at"
    r"|source|name|username|url|urls|tags|hashtags|flair|badges|emotes|reactions|mentions|error|errors)$"
)
_PROFILE_SUFFIX = re.compile(r"(comment|message|note|post|reply|text|answer|response|input|feedback)s?$")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


def join_fragments(value: object) -> str | None:
    """Return a text given as a list of fragments or a nested object as one string, or None if it holds no string."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        if isinstance(html := value.get("rendered"), str):  # WordPress
            return convert_html_to_text(html)
        texts = (join_fragments(item) for key, item in value.items() if normalize_name(key) in _FRAGMENT_KEYS)
        return next(filter(None, texts), None)
    if not isinstance(value, list):
        return None
    fragments = [fragment for fragment in map(join_fragments, value) if fragment]
    # Inline fragments carry their own spaces. Lines and paragraphs do not, and would run together.
    is_inline = any(fragment != fragment.strip() for fragment in fragments)
    return ("" if is_inline else "\n").join(fragments) or None


def is_metadata_name(name: str) -> bool:
    """Return whether the column `name` describes an account, a place, a time or a client."""
    return _is_short_metadata_name(name[:MAX_COLUMN_NAME_LENGTH])


@lru_cache(maxsize=4096)
def _is_short_metadata_name(name: str) -> bool:
    name = _CAMEL_CASE_BOUNDARY.sub("_", name).lower()
    return bool(_METADATA_NAME.search(name)) and not _PROFILE_SUFFIX.search(name)


def iter_strings(value: object) -> Iterator[str]:
    """Yield the strings in a JSON value, except those under a metadata key."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from iter_strings(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if not is_metadata_name(key):
                yield from iter_strings(item)


def find_prose(value: object, screened_text: str = "") -> str | None:
    """Return the sentences in `value` that have a word which `screened_text` lacks, or None if there are none."""
    if isinstance(value, str):
        return value if _is_prose(value) and not _is_covered(value, screened_text) else None
    if not isinstance(value, list | dict):
        return None
    return "\n\n".join(text for text in iter_strings(value) if find_prose(text, screened_text)) or None


def _list_words(text: str) -> list[str]:
    return _WORD.findall(convert_html_to_text(text) if "<" in text else text)


def _is_prose(text: str) -> bool:
    if not text.isascii() and _UNSPACED_PHRASE.search(text):
        return True
    if " " not in text:
        return False
    words = _list_words(text)
    # Three capitalized words are usually a name.
    return len(words) > 3 or (len(words) == 3 and sum(word.istitle() for word in words) < 2)


def _is_covered(text: str, screened_text: str) -> bool:
    if not screened_text:
        return False
    if text in screened_text:
        return True
    screened_words = set(re.findall(r"\w+", screened_text.casefold()))
    words = re.findall(r"\w+", " ".join(_list_words(text)).casefold())
    return bool(words) and screened_words.issuperset(words)
