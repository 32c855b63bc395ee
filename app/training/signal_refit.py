"""Refits one signal's output layer on whole validation posts, with cross-fitting.

The encoder trains mostly on single windows, and sees little of an ordinary feed. This logistic regression, with a
Gaussian prior at the trained weights, corrects the signal for whole posts at the feed's real prevalence. Each post is
scored by a fit that did not see it, so the thresholds and figures that use those scores are still held out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from app.classifier.heads import FloatArray, Heads, compute_sigmoid

FOLD_COUNT = 3
_PRIOR_SCALE = 1.5  # How far, in log-odds, a typical window's score is expected to move.
_INTERCEPT_FEATURE = 0.3


def refit_signal(
    heads: Heads,
    signal: str,
    post_embeddings: Sequence[FloatArray],
    targets: FloatArray,
    weights: FloatArray,
    folds: NDArray[np.int64],
) -> list[Heads]:
    """Return, for each fold, `heads` with `signal` refitted on the posts of the other folds.

    The arrays have one item for each post. A post with weight 0 is not trained on.
    """
    output_index = heads.outputs.index(signal)
    inverse_temperature = heads.pooling_inverse_temperatures[heads.signals.index(signal)]
    is_used = weights > 0
    used_embeddings = [embeddings for embeddings, used in zip(post_embeddings, is_used, strict=True) if used]
    window_counts = np.array([len(embeddings) for embeddings in used_embeddings])
    starts, owners = np.cumsum(window_counts) - window_counts, np.repeat(np.arange(len(window_counts)), window_counts)
    embeddings = np.concatenate(used_embeddings)
    mean, scale = embeddings.mean(axis=0), np.sqrt(embeddings.var(axis=0).sum()) or 1
    features = np.column_stack([(embeddings - mean) / scale, np.full(len(embeddings), _INTERCEPT_FEATURE)])
    features = (features * _PRIOR_SCALE).astype(np.float32)
    trained_logits = embeddings @ heads.weights[output_index] + heads.bias[output_index]
    # The pooling's length term, which depends only on the window count.
    length_terms = {
        count: heads.pool_logits(np.zeros((count, len(heads.outputs))), np.ones(count))[output_index]
        - np.log(count) / inverse_temperature
        for count in set(window_counts.tolist())
    }
    offsets = np.array([length_terms[count] for count in window_counts.tolist()])

    def compute_loss(delta: FloatArray, post_weights: FloatArray) -> tuple[float, FloatArray]:
        window_logits = inverse_temperature * (trained_logits + features @ delta.astype(np.float32))
        pooled = np.logaddexp.reduceat(window_logits, starts)
        logits = pooled / inverse_temperature + offsets
        loss = post_weights @ (np.logaddexp(0, logits) - targets[is_used] * logits) + delta @ delta / 2
        post_gradients = post_weights * (compute_sigmoid(logits) - targets[is_used])
        window_gradients = post_gradients[owners] * np.exp(window_logits - pooled[owners])
        return loss, window_gradients.astype(np.float32) @ features + delta

    fold_heads = []
    for fold in range(FOLD_COUNT):
        post_weights = (weights * (folds != fold))[is_used]
        initial = np.zeros(features.shape[1])
        result = minimize(compute_loss, initial, (post_weights,), "L-BFGS-B", jac=True, options={"maxiter": 50})
        weight_change = result.x[:-1] * _PRIOR_SCALE / scale
        new_heads = replace(heads, weights=heads.weights.copy(), bias=heads.bias.copy())
        new_heads.weights[output_index] += weight_change
        new_heads.bias[output_index] += result.x[-1] * _PRIOR_SCALE * _INTERCEPT_FEATURE - weight_change @ mean
        fold_heads.append(new_heads)
    return fold_heads
