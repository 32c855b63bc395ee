"""The supervised loss on whole examples, and the distillation loss on windows. Both are sums over a batch."""

import numpy as np
import torch
from torch.nn import functional

from app.classifier.labels import LABELS, SIGNALS
from app.training.corpus import Corpus, IntArray

# Distress describes a whole post, so it is pooled nearer to the mean than the signals that one sentence can raise.
POOLING_INVERSE_TEMPERATURES = dict.fromkeys(SIGNALS, 1.0) | {"distress": 0.3}
_SIGNAL_WEIGHTS = dict.fromkeys(SIGNALS, 1.0) | {"risk": 2.0, "threat": 1.5, "distress": 0.6}
_LABEL_SMOOTHING = 0.004


def compute_label_loss(window_logits: torch.Tensor, corpus: Corpus, examples: IntArray) -> torch.Tensor:
    """Pool `window_logits` over each of `examples`, as `Heads.pool_logits` does, and compare with its targets."""

    def to_tensor(values: object) -> torch.Tensor:
        return torch.as_tensor(values).to(window_logits.device, non_blocking=True)

    window_counts, windows = corpus.count_windows(examples), corpus.list_windows(examples)
    owners = to_tensor(np.repeat(np.arange(len(examples)), window_counts))

    def sum_by_example(values: torch.Tensor) -> torch.Tensor:
        return values.new_zeros(len(examples), values.shape[1]).index_add(0, owners, values)

    token_counts = to_tensor(corpus.window_offsets[windows + 1] - corpus.window_offsets[windows]).float()[:, None]
    class_logits = sum_by_example(window_logits[:, : len(LABELS)] * token_counts) / sum_by_example(token_counts)
    class_losses = functional.cross_entropy(
        class_logits, to_tensor(corpus.class_targets[examples]), reduction="none", label_smoothing=_LABEL_SMOOTHING
    )

    inverse_temperatures = to_tensor(list(POOLING_INVERSE_TEMPERATURES.values()))
    odds = (window_logits[:, len(LABELS) :].double() * inverse_temperatures).exp()
    signal_logits = (sum_by_example(odds) / to_tensor(window_counts)[:, None]).log().float() / inverse_temperatures
    targets = to_tensor(corpus.signal_targets[examples])
    weights = to_tensor(corpus.signal_weights[examples])[:, None] * to_tensor(list(_SIGNAL_WEIGHTS.values()))
    signal_loss = functional.binary_cross_entropy_with_logits(
        signal_logits, targets.nan_to_num(), weights * ~targets.isnan(), reduction="sum"
    )
    return class_losses @ to_tensor(corpus.class_weights[examples]) + signal_loss


def compute_distillation_loss(logits: torch.Tensor, teacher_logits: torch.Tensor, temperature: float) -> torch.Tensor:
    """Return the cross-entropy between both networks' outputs for the same windows, softened by `temperature`."""
    sizes = [len(LABELS), len(SIGNALS)]
    class_logits, signal_logits = (logits / temperature).split(sizes, 1)
    teacher_class_logits, teacher_signal_logits = (teacher_logits / temperature).split(sizes, 1)
    class_loss = functional.cross_entropy(class_logits, teacher_class_logits.softmax(1), reduction="sum")
    weights = torch.tensor(list(_SIGNAL_WEIGHTS.values())).to(logits.device, non_blocking=True)
    signal_loss = functional.binary_cross_entropy_with_logits(
        signal_logits, teacher_signal_logits.sigmoid(), weights, reduction="sum"
    )
    return temperature * (class_loss + signal_loss)
