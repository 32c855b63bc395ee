"""The phrases that a moderator sees in red."""

import math
from collections.abc import Sequence

import numpy as np

from app.classifier.heads import FloatArray
from app.classifier.model import Classifier
from app.classifier.post_json import Highlight
from app.explainer.attribution import compute_word_values
from app.explainer.phrases import PhraseFinder
from app.explainer.word_tree import Word

_MAX_WORD_FRACTION = 1 / 4
_MAX_CHARACTER_FRACTION = 1 / 3
# The two limits above apply only past this many words, so that a short post can show a whole phrase.
_MIN_WORD_BUDGET = 6
# A word is ignored if its value is at most this fraction of the highest.
_MIN_RELATIVE_VALUE = 0.05
_EDGE_PUNCTUATION = "\"'“”„‘’«»()[]{}<>.,;:!?¡¿…*_~-–— "


def compute_highlights(classifier: Classifier, text: str, flag: str) -> list[Highlight]:
    """Return disjoint phrases with positive weights, in reading order. A flag that `classifier` lacks has none."""
    if flag not in classifier.flags:
        return []
    return build_highlights(text, *compute_word_values(classifier, text, flag))


def build_highlights(text: str, words: Sequence[Word], values: FloatArray) -> list[Highlight]:
    """Return the phrases around the `words` that have the highest `values`, each weighted by its words' sum."""
    return [
        _build_highlight(text, words[phrase[0]].start, words[phrase[-1]].end, weight)
        for phrase in _select_phrases(text, words, values)
        if (weight := values[phrase].sum()) > 0
    ]


def _select_phrases(text: str, words: Sequence[Word], values: FloatArray) -> list[range]:
    """Add the phrase of each word, in descending order of value, unless the total would exceed a limit."""
    finder = PhraseFinder(text, words, values)
    max_word_count = math.ceil(len(text.split()) * _MAX_WORD_FRACTION)
    min_value = _MIN_RELATIVE_VALUE * values.max(initial=0)

    def is_within_limits(phrases: list[range]) -> bool:
        word_count = sum(map(len, phrases))
        character_count = sum(words[phrase[-1]].end - words[phrase[0]].start for phrase in phrases)
        return word_count <= _MIN_WORD_BUDGET or (
            word_count <= max_word_count and character_count <= len(text) * _MAX_CHARACTER_FRACTION
        )

    selected: list[range] = []
    for index in np.argsort(-values, kind="stable").tolist():
        if values[index] <= min_value:
            break
        if phrase := finder.find_phrase(index):
            extended = finder.merge_phrases([*selected, phrase])
            if selected and not is_within_limits(extended):
                break
            selected = extended
    return selected


def _build_highlight(text: str, start: int, end: int, weight: float) -> Highlight:
    """Exclude punctuation at either end of `text[start:end]`, unless it holds nothing else."""
    phrase = text[start:end]
    if stripped := phrase.strip(_EDGE_PUNCTUATION):
        start += phrase.index(stripped)
        end = start + len(stripped)
    return {"start": start, "end": end, "weight": float(f"{weight:.4g}")}
