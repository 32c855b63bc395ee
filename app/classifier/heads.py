"""The linear output layer and the pooling over a post's windows, in NumPy, so that a refit needs no torch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import orjson
from numpy.typing import NDArray

from app.classifier.labels import LABELS, REQUIRED_SIGNALS, SIGNALS

# The length discount stops growing here, so that no amount of harmless text hides one sentence.
_MAX_DISCOUNTED_WINDOWS = 8

FloatArray = NDArray[np.float64]


def compute_sigmoid(logits: FloatArray) -> FloatArray:
    return np.exp(-np.logaddexp(0, -logits))


def compute_softmax(logits: FloatArray) -> FloatArray:
    probabilities: FloatArray = np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))
    return probabilities


@dataclass(frozen=True)
class Heads:
    signals: tuple[str, ...]
    weights: FloatArray  # One row for each of `outputs`.
    bias: FloatArray
    # One for each of `signals`. Near 0 a post scores as the mean of its windows, and from about 2 as their maximum.
    pooling_inverse_temperatures: FloatArray

    @property
    def outputs(self) -> tuple[str, ...]:
        return (*LABELS, *self.signals)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        rows = orjson.loads(content)
        signals = tuple(signal for signal in SIGNALS if signal in rows or signal in REQUIRED_SIGNALS)
        return cls(
            signals,
            np.array([rows[output]["weights"] for output in (*LABELS, *signals)], dtype=float),
            np.array([rows[output]["bias"] for output in (*LABELS, *signals)], dtype=float),
            np.array([rows[signal]["sharpness"] for signal in signals], dtype=float),
        )

    def to_json(self) -> bytes:
        columns = zip(self.outputs, self.bias.round(6).tolist(), self.weights.round(6).tolist(), strict=True)
        rows = {output: {"bias": bias, "weights": weights} for output, bias, weights in columns}
        for signal, inverse_temperature in zip(self.signals, self.pooling_inverse_temperatures.tolist(), strict=True):
            rows[signal]["sharpness"] = inverse_temperature
        return orjson.dumps(rows, option=orjson.OPT_APPEND_NEWLINE)

    def compute_logits(self, embeddings: FloatArray, token_counts: FloatArray) -> FloatArray:
        """Return a post's logit for each of `outputs`, from each window's embedding and token count."""
        # `einsum` stays on this thread, where `@` would start BLAS's thread pool.
        return self.pool_logits(np.einsum("wd,od->wo", embeddings, self.weights) + self.bias, token_counts)

    def pool_logits(self, window_logits: FloatArray, token_counts: FloatArray) -> FloatArray:
        """Pool classes by their mean, and signals by log-sum-exp less the logarithm of the window count."""
        window_count = len(window_logits)
        if window_count == 1:
            return np.asarray(window_logits[0])
        inverse_temperatures = self.pooling_inverse_temperatures
        class_logits = np.average(window_logits[:, : len(LABELS)], axis=0, weights=token_counts)
        pooled = np.logaddexp.reduce(window_logits[:, len(LABELS) :] * inverse_temperatures) - np.log(window_count)
        # Clamp the divisor to 1: below that, this term alone exceeds the threshold on very long posts.
        excess_discount = np.log(max(1, window_count / _MAX_DISCOUNTED_WINDOWS)) / np.maximum(inverse_temperatures, 1)
        return np.concatenate([class_logits, pooled / inverse_temperatures + excess_discount])
