"""A small network that clears plainly harmless windows, so that the full encoder reads only the others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from app.classifier.encoder import OnnxEncoder
from app.classifier.heads import FloatArray, compute_softmax
from app.classifier.labels import LABELS, NONE
from app.classifier.lanes import Thresholds, get_lowest_thresholds

_MIN_NONE_PROBABILITY = 0.5
_NONE_INDEX = LABELS.index(NONE)


@dataclass(frozen=True)
class FirstStage:
    encoder: OnnxEncoder  # Its output is a window's logits, not an embedding.
    min_margin: float  # A window is cleared if `compute_margin` exceeds this.


def is_eligible(window_languages: Collection[str | None]) -> bool:
    """Only English has enough training text for the first stage. A window of unknown language may accompany it."""
    return set(window_languages) - {None} == {"en"}


def compute_flagging_logits(signal_names: Sequence[str], thresholds: Thresholds) -> FloatArray:
    """Return the lowest logit at which each of `signal_names` raises any flag, or infinity if it raises none."""
    lowest_thresholds = get_lowest_thresholds(thresholds)
    probabilities = np.array([lowest_thresholds.get(signal, 1.0) for signal in signal_names])
    with np.errstate(divide="ignore"):
        return np.log(probabilities) - np.log1p(-probabilities)


def compute_margin(logits: FloatArray, flagging_logits: FloatArray) -> float:
    """Return how far, in log-odds, the nearest signal is below its threshold; -inf unless the class is `none`."""
    if compute_softmax(logits[: len(LABELS)])[_NONE_INDEX] < _MIN_NONE_PROBABILITY:
        return -np.inf
    return float((flagging_logits - logits[len(LABELS) :]).min())
