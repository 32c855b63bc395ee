"""Refits the heads to a team's decisions, with a Gaussian prior at the shipped weights.

Decisions cover mostly flagged posts. Alone, they would teach the heads to flag less of everything, and would not
constrain the posts that nobody saw. So cleared posts are regularized to their shipped scores, and the bundled anchors
represent the harms that the team has not met lately.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from app.classifier.heads import FloatArray, Heads, compute_softmax
from app.classifier.labels import LABELS, NONE, OTHER_ABUSE, OTHER_DISTRESS, POSSIBLE_RISK, SIGNAL_BY_FLAG, SUICIDE
from app.classifier.lanes import get_threshold
from app.classifier.model import Classifier
from app.classifier.parallel import CPU_COUNT
from app.tuning.examples import EmbeddedExample

# The prior's standard deviation: how far, in log-odds, a typical post's score is expected to move.
_SIGNAL_PRIOR_SCALE = 2.5
_CLASS_PRIOR_SCALE = 4.0
# A missed post weighs at least this many false flags.
_MISS_COST, _DISTRESS_MISS_COST = 2.0, 1.0
# Moderators also dismiss true flags, such as one already handled. This label noise bounds a dismissal's gradient.
_DISMISSAL_NOISE = 0.01
# Where a label says nothing about a signal, the target is the shipped score, with this weight.
_UNKNOWN_TARGET_WEIGHT = 0.3
# One sampled cleared post represents many, so a rise in its score weighs more.
_CLEARED_RISE_WEIGHT = 10.0
# Known suicide risk stays this far above each threshold, in log-odds, unless it was nearer before.
_RISK_MARGIN = 1.0
_INTERCEPT_FEATURE = 0.3

# From parameters to the loss and its gradient.
LossFunction = Callable[[FloatArray], tuple[float, FloatArray]]


@threadpool_limits.wrap(limits=CPU_COUNT)  # type: ignore[untyped-decorator]  # BLAS ignores a CPU quota.
def fit_heads(
    shipped: Classifier,
    current: Classifier,
    decided: Sequence[EmbeddedExample],
    cleared: Sequence[EmbeddedExample],
    anchors: Sequence[EmbeddedExample],
) -> Heads:
    """Return `shipped.heads`, refitted. No decision is about `imminent`, so that signal does not change."""
    # An anchor that the shipped model misses has no similar harmless posts to balance it, so it is left out.
    examples = [*decided, *cleared, *(anchor for anchor in anchors if _is_detected(shipped, anchor))]
    windows = _WindowFeatures(examples)
    logits = np.array([example.compute_logits(shipped.heads) for example in examples])
    deltas = np.zeros((len(shipped.heads.outputs), windows.features.shape[1]))
    deltas[: len(LABELS)] = _fit_classes(windows, examples, logits[:, : len(LABELS)])
    for index, signal in enumerate(shipped.heads.signals, len(LABELS)):
        if signal != "imminent":
            margins = _compute_margins(shipped, signal, logits[:, index])
            deltas[index] = _fit_signal(windows, examples, shipped.heads, signal, margins)
    weights, bias = windows.to_head_parameters(deltas)
    heads = replace(shipped.heads, weights=shipped.heads.weights + weights, bias=shipped.heads.bias + bias)
    risk_examples = [example for example in (*decided, *anchors) if example.label == SUICIDE]
    heads.bias[heads.outputs.index("risk")] += _compute_risk_bias_increase(current, heads, risk_examples)
    return heads


def interpolate_heads(current: Heads, fitted: Heads, strength: float, *, keeps_risk: bool) -> Heads:
    """Move the fraction `strength` of the way from `current` to `fitted`. With `keeps_risk`, `risk` does not move."""
    fractions = np.full(len(current.outputs), strength)
    fractions[current.outputs.index("risk")] *= not keeps_risk
    weights = current.weights + fractions[:, None] * (fitted.weights - current.weights)
    heads = replace(current, weights=weights, bias=current.bias + fractions * (fitted.bias - current.bias))
    return Heads.from_json(heads.to_json())  # Round as storage does, so that the compared heads are the served ones.


class _WindowFeatures:
    """One row for each window, standardized so that the prior means the same for any encoder."""

    def __init__(self, examples: Sequence[EmbeddedExample]) -> None:
        self.embeddings = np.concatenate([example.embeddings for example in examples])
        window_counts = [len(example.token_counts) for example in examples]
        self.example_indices = np.repeat(np.arange(len(examples)), window_counts)
        self.example_starts = np.cumsum([0, *window_counts[:-1]])
        self._mean = self.embeddings.mean(axis=0)
        self._scale = np.sqrt(self.embeddings.var(axis=0).sum()) or 1
        intercepts = np.full(len(self.embeddings), _INTERCEPT_FEATURE)
        self.features = np.column_stack([(self.embeddings - self._mean) / self._scale, intercepts])

    def to_head_parameters(self, deltas: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Convert coefficients of `features` to weights and biases on the raw embeddings."""
        weights = deltas[:, :-1] / self._scale
        return weights, deltas[:, -1] * _INTERCEPT_FEATURE - weights @ self._mean


def _is_detected(classifier: Classifier, anchor: EmbeddedExample) -> bool:
    flag = anchor.build_verdict(classifier.heads, classifier.thresholds).flag
    return flag is not None and SIGNAL_BY_FLAG[flag] == SIGNAL_BY_FLAG.get(anchor.label or NONE)


def _compute_margins(shipped: Classifier, signal: str, logits: FloatArray) -> FloatArray:
    """Return each logit's distance above the shipped threshold.

    A risk below the urgent threshold is measured from the possible-risk one. Confirming a possible risk then keeps
    such posts in review, and does not make them urgent.
    """
    margins: FloatArray = logits - logit(shipped.thresholds[signal])
    if signal == "risk" and POSSIBLE_RISK in shipped.thresholds:
        return np.where(margins >= 0, margins, logits - logit(shipped.thresholds[POSSIBLE_RISK]))
    return margins


def _fit_with_prior(compute_loss: LossFunction, parameter_count: int, prior_scale: float) -> FloatArray:
    def compute_penalized_loss(scaled_parameters: FloatArray) -> tuple[float, FloatArray]:
        loss, gradient = compute_loss(scaled_parameters * prior_scale)
        return loss + float(scaled_parameters @ scaled_parameters) / 2, gradient * prior_scale + scaled_parameters

    initial = np.zeros(parameter_count)
    result = minimize(compute_penalized_loss, initial, jac=True, method="L-BFGS-B", options={"maxiter": 150})
    return np.asarray(result.x * prior_scale)


def _get_signal_target(example: EmbeddedExample, signal: str) -> bool | None:
    """Return what the label says about `signal`, or None. A label denies only the harm that was asked about."""
    if example.label is None:
        return None
    if example.label == NONE:
        return False
    if SIGNAL_BY_FLAG[example.label] == signal:
        return True
    was_shown = example.shown_flag is not None and SIGNAL_BY_FLAG[example.shown_flag] == signal
    if example.label == SUICIDE:  # Keep any flag that brings a person at risk to a moderator.
        return True if signal == "distress" or (was_shown and signal == "abuse") else None
    return False if was_shown else None


def _fit_signal(
    windows: _WindowFeatures, examples: Sequence[EmbeddedExample], shipped: Heads, signal: str, margins: FloatArray
) -> FloatArray:
    """Return the coefficients of a logistic regression on top of `margins`, pooled over windows as in scoring."""
    labels = [_get_signal_target(example, signal) for example in examples]
    is_unknown, is_negative = (np.array([label is value for label in labels]) for value in (None, False))
    is_cleared = np.array([example.label is None for example in examples])
    targets = np.where(is_unknown, expit(margins), ~is_negative)
    # However rare a harm has been lately, its examples together outweigh the dismissals.
    miss_cost = _DISTRESS_MISS_COST if signal == "distress" else _MISS_COST
    positive_weight = miss_cost * max(1, is_negative.sum() / max(1, labels.count(True)))
    base_weights = np.where(is_unknown, _UNKNOWN_TARGET_WEIGHT, np.where(is_negative, 1, positive_weight))
    min_losses = np.where(is_unknown, np.logaddexp(0, margins) - targets * margins, 0)
    inverse_temperature = shipped.pooling_inverse_temperatures[shipped.signals.index(signal)]
    shipped_logits = inverse_temperature * (windows.embeddings @ shipped.weights[shipped.outputs.index(signal)])
    shipped_pooled = np.logaddexp.reduceat(shipped_logits, windows.example_starts)

    def compute_loss(delta: FloatArray) -> tuple[float, FloatArray]:
        # `einsum` stays on this thread, where `@` would start BLAS's thread pool.
        window_logits = shipped_logits + inverse_temperature * np.einsum("wd,d->w", windows.features, delta)
        pooled = np.logaddexp.reduceat(window_logits, windows.example_starts)
        scores = margins + (pooled - shipped_pooled) / inverse_temperature
        noise_scores = scores + np.log(_DISMISSAL_NOISE)
        losses = np.logaddexp(0, scores) - np.where(is_negative, np.logaddexp(0, noise_scores), targets * scores)
        weights = np.where(is_cleared & (scores > margins), _CLEARED_RISE_WEIGHT, base_weights)
        score_gradients = weights * (expit(scores) - np.where(is_negative, expit(noise_scores), targets))
        pooling_weights = np.exp(window_logits - pooled[windows.example_indices])
        window_gradients = score_gradients[windows.example_indices] * pooling_weights
        return weights @ (losses - min_losses), np.einsum("w,wd->d", window_gradients, windows.features)

    return _fit_with_prior(compute_loss, windows.features.shape[1], _SIGNAL_PRIOR_SCALE)


def _fit_classes(windows: _WindowFeatures, examples: Sequence[EmbeddedExample], logits: FloatArray) -> FloatArray:
    """Fit which condition, or which kind of abuse. A dismissal says nothing about a post's topic, so it is ignored."""
    window_weights = np.concatenate([example.token_counts / example.token_counts.sum() for example in examples])
    features = np.add.reduceat(windows.features * window_weights[:, None], windows.example_starts)
    targets = compute_softmax(logits)
    for index, example in enumerate(examples):
        if example.label in (OTHER_ABUSE, OTHER_DISTRESS):
            targets[index] = [label == NONE for label in LABELS]
        elif example.label in LABELS and example.label != NONE:
            targets[index] = [label == example.label for label in LABELS]

    def compute_loss(delta: FloatArray) -> tuple[float, FloatArray]:
        new_logits = logits + np.einsum("pd,cd->pc", features, delta.reshape(len(LABELS), -1))
        loss = np.logaddexp.reduce(new_logits, axis=1).sum() - (targets * new_logits).sum()
        return loss, np.einsum("pc,pd->cd", compute_softmax(new_logits) - targets, features).ravel()

    parameter_count = len(LABELS) * features.shape[1]
    return _fit_with_prior(compute_loss, parameter_count, _CLASS_PRIOR_SCALE).reshape(len(LABELS), -1)


def _compute_risk_bias_increase(current: Classifier, heads: Heads, risk_examples: Sequence[EmbeddedExample]) -> float:
    """Return the least increase of the `risk` bias that keeps each of `risk_examples` in its current tier."""
    index = heads.outputs.index("risk")
    old_logits = np.array([example.compute_logits(current.heads)[index] for example in risk_examples])
    new_logits = np.array([example.compute_logits(heads)[index] for example in risk_examples])
    urgent_threshold = get_threshold(current.thresholds, SUICIDE)
    boundaries = logit([urgent_threshold, current.thresholds.get(POSSIBLE_RISK, urgent_threshold)])[:, None]
    required_logits = np.minimum(old_logits, boundaries + _RISK_MARGIN)
    return float((required_logits - new_logits)[old_logits >= boundaries].max(initial=0))
