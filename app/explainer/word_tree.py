"""A post's words, and the hierarchy of phrases, sentences and windows over which SHAP values are computed."""

import re
from collections.abc import Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from app.classifier.heads import FloatArray
from app.classifier.normalization import normalize_text
from app.classifier.windows import Window

_WORD = re.compile(r"\S+")
_SENTENCE_END = re.compile(r"[.!?…][\"”’')\]]*\Z")
_CLAUSE_OPENERS = frozenset(
    {
        *("and", "but", "because", "so", "or", "if", "when", "while", "though", "i", "i'm", "im"),
        *("y", "pero", "porque", "cuando", "yo", "e", "mas", "quando", "eu"),
        *("und", "aber", "weil", "wenn", "oder", "ich", "et", "mais", "parce", "quand", "je"),
    }
)
# Subtracted from a boundary's strength, times its distance from the middle of the span as a fraction of its length.
_IMBALANCE_PENALTY = 2.5


class Word(NamedTuple):
    start: int
    end: int
    window_index: int


class Boundary(float, Enum):
    """The strength of the separation between two adjacent words."""

    NONE = 0
    CLAUSE = 0.4
    PUNCTUATION = 0.6
    SENTENCE = 1
    WINDOW = 10


def list_words(text: str, windows: Sequence[Window]) -> list[Word]:
    """Return the words of `windows`, except those that normalization removes, such as links and handles."""
    return [
        Word(*match.span(), window_index)
        for window_index, window in enumerate(windows)
        for match in _WORD.finditer(text, window.start, window.end)
        if (match[0].isascii() and match[0].isalpha()) or normalize_text(match[0])
    ]


def classify_boundary(text: str, left: Word, right: Word) -> Boundary:
    if left.window_index != right.window_index:
        return Boundary.WINDOW
    if "\n" in text[left.end : right.start] or _SENTENCE_END.search(text[left.start : left.end]):
        return Boundary.SENTENCE
    if text[left.end - 1] in ",;:–—)" or text[left.end : right.start].strip():
        return Boundary.PUNCTUATION
    return Boundary.CLAUSE if text[right.start : right.end].lower() in _CLAUSE_OPENERS else Boundary.NONE


def build_word_tree(text: str, words: Sequence[Word]) -> FloatArray:
    """Return a binary tree in SciPy's linkage format. Each span is split at a strong boundary near its middle."""
    strengths = np.array([classify_boundary(text, *pair).value for pair in pairwise(words)])
    linkage: list[tuple[int, int, int, int]] = []

    def build_node(start: int, stop: int) -> int:
        size = stop - start
        if size == 1:
            return start
        imbalance = np.abs(np.arange(1, size) / size - 0.5)
        split_index = start + 1 + int(np.argmax(strengths[start : stop - 1] - _IMBALANCE_PENALTY * imbalance))
        linkage.append((build_node(start, split_index), build_node(split_index, stop), size, size))
        return len(words) + len(linkage) - 1

    build_node(0, len(words))
    return np.array(linkage, dtype=float)
