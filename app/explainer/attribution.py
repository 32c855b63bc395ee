"""Each word's SHAP value for a flag, in log-odds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.classifier.heads import FloatArray
from app.classifier.model import Classifier
from app.classifier.parallel import CPU_COUNT
from app.classifier.windows import Window
from app.explainer.word_tree import Word, build_word_tree, list_words

_MAX_WINDOWS = 12
# The floor is this far below log-odds 0, or below the highest window's log-odds if that is negative.
_FLOOR_DISTANCE = 7
_BASE_EVALUATIONS = 64
_EVALUATIONS_PER_WINDOW = 40
_MAX_EVALUATIONS = 320
# If only one window is selected, its strongest words are evaluated again, by deleting them from it.
_MIN_CANDIDATE_COUNT = 6
_CANDIDATE_FRACTION = 0.4
_CONTEXT_EVALUATIONS = 64
_CONTEXT_WEIGHT = 0.75

Mask = NDArray[np.bool_]

_executor = ThreadPoolExecutor(CPU_COUNT, "attribution")


def compute_word_values(classifier: Classifier, text: str, flag: str) -> tuple[list[Word], FloatArray]:
    """Return the words of the windows that raised `flag`, and the SHAP value of each."""
    from app.explainer.partition import compute_shap_values

    split_text = classifier.splitter.split
    windows, floor = _select_windows(classifier, split_text(text), flag)
    words = list_words(text, windows)

    def compute_floored_log_odds(windows: list[Window]) -> float:
        """Without the floor, differences between harmless phrases make "I am" outweigh the words that follow it."""
        return float(np.logaddexp(classifier.compute_log_odds(windows, flag), floor))

    if len(words) < 2:
        return words, np.full(len(words), compute_floored_log_odds(windows) - compute_floored_log_odds([]))

    def build_span_windows(mask: Mask) -> list[Window]:
        if not len(kept_indices := np.flatnonzero(mask)):
            return []
        first, last = words[kept_indices[0]], words[kept_indices[-1]]
        if first.window_index == last.window_index:
            return split_text(text[first.start : last.end])
        # The tree splits between windows first, so the span is whole windows, which the encoder has cached.
        return windows[first.window_index : last.window_index + 1]

    def build_context_windows(mask: Mask) -> list[Window]:
        deleted_indices = set(candidate_indices[~mask])
        kept_words = (word for index, word in enumerate(words) if index not in deleted_indices)
        return split_text(" ".join(text[word.start : word.end] for word in kept_words))

    def score_masks(build_windows: Callable[[Mask], list[Window]], masks: Mask) -> FloatArray:
        return np.array(list(_executor.map(compute_floored_log_odds, [build_windows(mask) for mask in masks])))

    # Most isolated spans are a few tokens long, so these evaluations are cheap.
    evaluation_count = min(_BASE_EVALUATIONS + _EVALUATIONS_PER_WINDOW * len(windows), _MAX_EVALUATIONS)
    isolated_values = compute_shap_values(
        partial(score_masks, build_span_windows), build_word_tree(text, words), evaluation_count, is_isolated=True
    )
    if len(windows) > 1:
        return words, isolated_values

    candidate_count = max(_MIN_CANDIDATE_COUNT, round(_CANDIDATE_FRACTION * len(words)))
    candidate_indices = np.sort(np.argsort(-isolated_values, kind="stable")[:candidate_count])
    candidate_tree = build_word_tree(text, [words[index] for index in candidate_indices])
    candidate_values = compute_shap_values(
        partial(score_masks, build_context_windows), candidate_tree, _CONTEXT_EVALUATIONS, is_isolated=False
    )
    # The score that remains when every candidate is deleted is divided equally among the other words.
    remainder = isolated_values.sum() - candidate_values.sum()
    context_values = np.full(len(words), remainder / max(1, len(words) - len(candidate_indices)))
    context_values[candidate_indices] = candidate_values
    return words, _CONTEXT_WEIGHT * context_values + (1 - _CONTEXT_WEIGHT) * isolated_values


def _select_windows(classifier: Classifier, windows: list[Window], flag: str) -> tuple[list[Window], float]:
    """Return the highest-scoring `windows` in reading order, and the floor: the log-odds of harmless text."""
    log_odds = np.array(list(_executor.map(lambda window: classifier.compute_log_odds([window], flag), windows)))
    floor = min(log_odds.max(initial=-np.inf), 0) - _FLOOR_DISTANCE
    top_indices = np.argsort(-log_odds, kind="stable")[:_MAX_WINDOWS]
    return [windows[index] for index in sorted(top_indices) if log_odds[index] > floor], floor
