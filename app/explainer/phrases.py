"""Extends a word to the shortest phrase that can be read alone."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from app.classifier.heads import FloatArray
from app.classifier.language import detect_language
from app.classifier.normalization import normalize_text, strip_markup
from app.explainer.function_words import WORD_ROLES, WordRole
from app.explainer.word_tree import Boundary, Word, classify_boundary

# How far from a word its content word or its negation may be.
_MAX_DEPENDENCY_DISTANCE = 4
# A neighbour joins a phrase from this fraction of its value. A weaker one would dilute the weight of each word.
_MIN_VALUE_RATIO = 0.5


class PhraseFinder:
    """A phrase is a range of indices into `words`. It never crosses punctuation, a line break, a link or a handle."""

    def __init__(self, text: str, words: Sequence[Word], values: FloatArray) -> None:
        self._values = values
        self._roles = list(_iter_word_roles(text, words))
        self._boundaries = [Boundary.WINDOW, *(classify_boundary(text, *pair) for pair in pairwise(words))]

    def find_phrase(self, index: int) -> range:
        """Return the phrase of the word at `index`, or an empty range for a weak or isolated function word."""
        head_index = self._find_head(index)
        if head_index is None:
            # "I can't do this" has no content word.
            indices = [index, *self._iter_neighbours(index, -1), *self._iter_neighbours(index, 1)]
            return range(min(indices), max(indices) + 1) if len(indices) > 1 else range(0)
        if self._values[index] < _MIN_VALUE_RATIO * self._values[head_index]:
            return range(0)
        start, end = sorted((index, head_index))
        for neighbour in self._iter_neighbours(start, -1):
            if self._roles[neighbour] in (WordRole.CONTENT, WordRole.COMPLEMENT):
                break
            if self._roles[neighbour] in (WordRole.NEGATION, WordRole.PROCLITIC):
                start = neighbour
        for neighbour in self._iter_neighbours(end, 1):
            # A phrase ends on a function word only at the end of its clause: "cansada de todo", not "cansada de".
            if self._roles[neighbour] is not WordRole.COMPLEMENT and self._roles[end] is not WordRole.FUNCTION:
                break
            end = neighbour
        return range(start, end + 1)

    def merge_phrases(self, phrases: Sequence[range]) -> list[range]:
        """Return `phrases` in reading order, joining those that overlap, or that are adjacent and of similar value."""
        merged: list[range] = []
        for phrase in sorted(phrases, key=lambda phrase: phrase.start):
            if merged and self._should_join(merged[-1], phrase):
                merged[-1] = range(merged[-1].start, max(merged[-1].stop, phrase.stop))
            else:
                merged.append(phrase)
        return merged

    def _should_join(self, left: range, right: range) -> bool:
        if right.start != left.stop:
            return right.start < left.stop
        lower, higher = sorted((self._values[left].mean(), self._values[right].mean()))
        return self._boundaries[right.start] is Boundary.NONE and bool(lower >= _MIN_VALUE_RATIO * higher)

    def _find_head(self, index: int) -> int | None:
        """Return the index of the content word that the word at `index` depends on, or is."""
        following, preceding = self._iter_neighbours(index, 1), self._iter_neighbours(index, -1)
        is_complement = self._roles[index] is WordRole.COMPLEMENT
        candidates = (index, *preceding, *following) if is_complement else (index, *following, *preceding)
        return next((candidate for candidate in candidates if self._roles[candidate] is WordRole.CONTENT), None)

    def _iter_neighbours(self, index: int, step: int) -> Iterator[int]:
        """Yield the indices after `index` (`step` 1) or before it (`step` -1), up to the next punctuation."""
        for _ in range(_MAX_DEPENDENCY_DISTANCE):
            boundary_index = max(index, index + step)
            if boundary_index == len(self._roles) or self._boundaries[boundary_index] >= Boundary.PUNCTUATION:
                return
            index += step
            yield index


def _iter_word_roles(text: str, words: Sequence[Word]) -> Iterator[WordRole]:
    """The language is detected for each window: "die" is an article in German. The default is English."""
    for _, window_words in groupby(words, key=lambda word: word.window_index):
        spellings = [text[word.start : word.end] for word in window_words]
        roles = WORD_ROLES.get(detect_language(strip_markup(" ".join(spellings))) or "", WORD_ROLES["en"])
        for spelling in spellings:
            key = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", normalize_text(spelling))))
            yield roles.get(key, WordRole.CONTENT) if key else WordRole.FUNCTION
