"""From probabilities to a lane and flags. Thresholds decide, not the top class: a real feed is nearly all harmless."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from app.classifier.heads import FloatArray, compute_sigmoid, compute_softmax
from app.classifier.labels import (
    BULLYING,
    CONDITIONS,
    EATING_DISORDER,
    LABELS,
    NONE,
    OTHER_ABUSE,
    OTHER_DISTRESS,
    POSSIBLE_RISK,
    REQUIRED_SIGNALS,
    SIGNAL_BY_FLAG,
    SUICIDE,
    THREAT,
    VICTIM_REPORT,
    Lane,
)
from app.classifier.verdict import Verdict

# A condition or a kind of bullying is named from this class probability. Below it, the flag is the generic one.
MIN_NAMED_CLASS_PROBABILITY = 0.7

# Keys are signals, POSSIBLE_RISK and flags. A flag's threshold overrides that of its signal.
Thresholds = Mapping[str, float]


class Triage(NamedTuple):
    lane: Lane
    flags: tuple[str, ...]  # Most serious first.
    imminent: bool


def get_threshold(thresholds: Thresholds, flag: str) -> float:
    return thresholds.get(flag, thresholds[SIGNAL_BY_FLAG[flag]])


def get_lowest_thresholds(thresholds: Thresholds) -> dict[str, float]:
    """Return the lowest probability at which each signal raises any flag. `imminent` raises none by itself."""
    signal_by_key = SIGNAL_BY_FLAG | {POSSIBLE_RISK: "risk"}
    lowest: dict[str, float] = {}
    for key, threshold in thresholds.items():
        if (signal := signal_by_key.get(key, key)) != "imminent":
            lowest[signal] = min(lowest.get(signal, 1), threshold)
    return lowest


def get_flag_probabilities(scores: Mapping[str, float], signals: Mapping[str, float]) -> dict[str, float]:
    """Return the flag that each of `signals` would raise, with its probability, most serious first."""
    abuse_flag = _choose_named_class(scores, BULLYING) or OTHER_ABUSE
    distress_flag = _choose_named_class(scores, CONDITIONS) or OTHER_DISTRESS
    lesser_flags = sorted([abuse_flag, distress_flag], key=lambda flag: -signals.get(SIGNAL_BY_FLAG[flag], 0))
    flags = (SUICIDE, THREAT, VICTIM_REPORT, EATING_DISORDER, *lesser_flags)
    return {flag: signals[SIGNAL_BY_FLAG[flag]] for flag in flags if SIGNAL_BY_FLAG[flag] in signals}


def apply_thresholds(scores: Mapping[str, float], signals: Mapping[str, float], thresholds: Thresholds) -> Triage:
    """A stated suicide risk or a threat is urgent. A possible suicide risk, or any other flag, goes to review."""
    probabilities = get_flag_probabilities(scores, signals)
    flags = [flag for flag, probability in probabilities.items() if probability >= get_threshold(thresholds, flag)]
    is_stated_risk = SUICIDE in flags
    is_possible_risk = signals["risk"] >= thresholds.get(POSSIBLE_RISK, np.inf)
    is_urgent = is_stated_risk or THREAT in flags
    if is_possible_risk and not is_stated_risk:
        flags.insert(1 if THREAT in flags else 0, SUICIDE)
    is_imminent = is_stated_risk and signals.get("imminent", 0) >= thresholds.get("imminent", np.inf)
    return Triage(Lane.URGENT if is_urgent else Lane.REVIEW if flags else Lane.CLEAR, tuple(flags), is_imminent)


def build_verdict(
    logits: FloatArray,
    signal_names: Sequence[str],
    thresholds: Thresholds,
    *,
    language: str | None = None,
    is_readable: bool = True,
) -> Verdict:
    """`logits` holds LABELS, then `signal_names`. `is_readable=False` affects only a post that would be cleared."""
    if not np.isfinite(logits).all():
        raise ArithmeticError("The model returned a logit that is not finite.")
    scores = dict(zip(LABELS, compute_softmax(logits[: len(LABELS)]).tolist(), strict=True))
    signals = dict(zip(signal_names, compute_sigmoid(logits[len(LABELS) :]).tolist(), strict=True))
    lane, flags, is_imminent = apply_thresholds(scores, signals, thresholds)
    return Verdict(
        label=max(LABELS, key=scores.__getitem__),
        scores=scores,
        signals=signals,
        lane=lane if flags or is_readable else Lane.UNREADABLE,
        flag=flags[0] if flags else None,
        confidence=signals[SIGNAL_BY_FLAG[flags[0]]] if flags else None,
        imminent=is_imminent,
        other_flags=flags[1:],
        language=language,
    )


def build_unscored_verdict(lane: Lane, signal_names: Sequence[str] = REQUIRED_SIGNALS) -> Verdict:
    """Return the verdict for a post that has no tokens, or on which scoring failed."""
    scores = {label: float(label == NONE) for label in LABELS}
    return Verdict(NONE, scores, dict.fromkeys(signal_names, 0.0), lane, None, None)


def _choose_named_class(scores: Mapping[str, float], labels: Sequence[str]) -> str | None:
    label = max(labels, key=scores.__getitem__)
    return label if scores[label] >= MIN_NAMED_CLASS_PROBABILITY else None
