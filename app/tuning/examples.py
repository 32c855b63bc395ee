"""Labelled posts as inputs to the heads, and the two bundled sets. Embeddings exist only in memory, during a refit."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

from app.classifier.heads import FloatArray, Heads
from app.classifier.labels import LABELS
from app.classifier.lanes import Thresholds, build_verdict
from app.classifier.model import Classifier
from app.classifier.parallel import map_parallel
from app.classifier.verdict import Verdict


class LabeledText(NamedTuple):
    text: str
    label: str | None  # A flag or "none". None if no moderator has read the post.
    shown_flag: str | None = None  # The flag that the moderator was asked about.


@dataclass(frozen=True, slots=True)
class EmbeddedExample:
    embeddings: FloatArray  # One row for each window.
    token_counts: FloatArray
    ngram_offsets: FloatArray  # A refit does not change the n-gram model.
    label: str | None
    shown_flag: str | None

    def compute_logits(self, heads: Heads) -> FloatArray:
        logits = heads.compute_logits(self.embeddings, self.token_counts)
        logits[: len(LABELS)] += self.ngram_offsets
        return logits

    def build_verdict(self, heads: Heads, thresholds: Thresholds) -> Verdict:
        return build_verdict(self.compute_logits(heads), heads.signals, thresholds)


@cache
def load_bundled_examples(name: Literal["anchors", "safety"]) -> list[LabeledText]:
    """Both sets are model-written and model-labelled. A refit trains on `anchors`, and is checked on `safety`."""
    lines = (files("app.tuning") / f"{name}.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    return [LabeledText(row["text"], row["label"]) for row in rows]


def embed_examples(classifier: Classifier, posts: Iterable[LabeledText]) -> Iterator[EmbeddedExample]:
    """Embed `posts` on every core, skipping those that have no tokens."""

    def embed_post(post: LabeledText) -> EmbeddedExample | None:
        if not (windows := classifier.splitter.split(post.text)):
            return None
        ngram_offsets = classifier.ngram_model.compute_logit_offsets(windows)
        return EmbeddedExample(*classifier.embed_windows(windows), ngram_offsets, post.label, post.shown_flag)

    return filter(None, map_parallel(embed_post, posts))
