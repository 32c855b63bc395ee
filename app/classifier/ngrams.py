"""A linear model on the TF-IDF of a whole post's token unigrams and bigrams.

The encoder sees one window at a time, and few examples of the rare classes. This model adjusts the ten class logits,
and never a signal.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.classifier.heads import FloatArray
from app.classifier.labels import LABELS
from app.classifier.windows import Window

_BIGRAM_MULTIPLIER = 1_000_003


def count_ngrams(windows: Sequence[Window], bucket_count: int) -> tuple[NDArray[np.int64], FloatArray]:
    """Return the hash buckets of the n-grams in `windows`, and the sublinear term frequency of each."""
    tokens = np.array([token for window in windows for token in window.tokens], dtype=np.int64)
    ngrams = np.concatenate([tokens, (tokens[:-1] + 1) * _BIGRAM_MULTIPLIER + tokens[1:]])
    buckets, counts = np.unique(ngrams % bucket_count, return_counts=True)
    return buckets, 1 + np.log(counts)


@dataclass(frozen=True)
class NgramModel:
    # One row for each bucket: its inverse document frequency, then its weight for each of LABELS.
    table: NDArray[np.floating]

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(np.load(path))

    def save(self, path: Path) -> None:
        np.save(path, self.table.astype(np.float16))

    def compute_logit_offsets(self, windows: Sequence[Window]) -> FloatArray:
        """Return the amount to add to the logit of each of LABELS."""
        buckets, frequencies = count_ngrams(windows, len(self.table))
        rows = self.table[buckets].astype(float)
        features = frequencies * rows[:, 0]
        offsets: FloatArray = np.einsum("t,tc->c", features, rows[:, 1:]) / (np.sqrt((features**2).sum()) or 1)
        return offsets


EMPTY_NGRAM_MODEL = NgramModel(np.zeros((1, 1 + len(LABELS))))
