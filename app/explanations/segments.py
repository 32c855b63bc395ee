"""Splits a post into plain and highlighted segments. Offsets count code points, unlike those of JavaScript."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from app.classifier.post_json import Highlight

HIGHLIGHT_LEVELS = 3


class TextSegment(NamedTuple):
    text: str
    strength: int = 0  # From 1 to HIGHLIGHT_LEVELS for a highlight, and 0 for plain text.
    is_strongest: bool = False


def split_into_segments(text: str, highlights: Sequence[Highlight] | None) -> list[TextSegment]:
    """Return segments whose concatenation is exactly `text`. Only highlights with a positive weight are marked."""
    positive_highlights = [highlight for highlight in highlights or () if highlight["weight"] > 0]
    if not positive_highlights:
        return [TextSegment(text)]
    positive_highlights.sort(key=lambda highlight: highlight["start"])
    strongest = max(positive_highlights, key=lambda highlight: highlight["weight"])
    segments, offset = [], 0
    for highlight in positive_highlights:
        start = max(highlight["start"], offset)
        end = max(highlight["end"], start)
        strength = ceil(highlight["weight"] / strongest["weight"] * HIGHLIGHT_LEVELS) or 1
        segments += [TextSegment(text[offset:start]), TextSegment(text[start:end], strength, highlight is strongest)]
        offset = end
    segments.append(TextSegment(text[offset:]))
    return [segment for segment in segments if segment.text]
