"""Convert a platform's HTML to plain text.

Platforms send sanitised HTML, so removing the tags is sufficient and takes linear time. `html.parser` raises on some
malformed markup, and HTML5 tree builders need seconds and a gigabyte for a few thousand unclosed tags.
"""

import re
from html import unescape

_BLOCK_TAG = re.compile(
    r"</?(?:p|div|li|blockquote|pre|t[rdh]|d[td]|h[1-6r]|aside|summary)(?=[\s/>])[^<>]*>", re.IGNORECASE
)
_LINE_BREAK_TAG = re.compile(r"<br(?=[\s/>])[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_OVERLONG_REFERENCE = re.compile(r"&#[0-9]{20,};?")  # html.unescape raises ValueError past 4,300 digits.


def convert_html_to_text(html: str) -> str:
    """Return the visible text of `html`, with a blank line between block elements."""
    blocks = (_TAG.sub("", block) for block in _BLOCK_TAG.split(_LINE_BREAK_TAG.sub("\n", html)))
    return "\n\n".join(filter(None, (unescape(_OVERLONG_REFERENCE.sub("\ufffd", block)).strip() for block in blocks)))


def unescape_basic_entities(text: str) -> str:
    """Reverse the escaping of X, Reddit and Slack, which covers only these three. Other entities are literal text."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
