"""A stub classifier, which makes refit results independent of the bundled model."""

import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from app.classifier.heads import Heads
from app.classifier.labels import LABELS, SIGNAL_BY_FLAG, SIGNALS
from app.classifier.model import Classifier
from app.classifier.windows import Window
from app.screenings import active_model
from app.tuning.examples import load_bundled_examples

DIMENSIONS = (*SIGNALS, "slang", "noise")
# Each word sets some dimensions. "wipe" is benign slang that the initial heads misclassify as abuse.
VALUES_BY_WORD = {signal: {signal: 1} for signal in SIGNALS} | {
    "wipe": {"abuse": 1, "slang": 1},
    "hint": {"risk": 0.45},
}
VOCABULARY = list(VALUES_BY_WORD)


def split_stub_text(text):
    """Split at "|". A bundled example reads as the word for its label. The last token is a hash of the window."""
    bundled = load_bundled_examples("anchors") + load_bundled_examples("safety")
    text = next((SIGNAL_BY_FLAG.get(post.label, "fine") for post in bundled if post.text == text), text)
    return [
        Window(
            0, 0, (*(VOCABULARY.index(word) for word in part.split() if word in VOCABULARY), zlib.crc32(part.encode()))
        )
        for part in text.split("|")
        if part.strip()
    ]


def encode_stub_tokens(tokens):
    embedding = np.zeros(len(DIMENSIONS))
    embedding[-1] = sum(tokens[-1:]) % 100 / 1000
    for token in tokens[:-1]:
        for dimension, value in VALUES_BY_WORD[VOCABULARY[token]].items():
            embedding[DIMENSIONS.index(dimension)] = value
    return embedding


def build_stub_classifier(version, signals):
    """A signal's probability is 0.88 with its word, 0.05 without, and 0.32 for "hint"."""
    weights = np.zeros((len(LABELS) + len(signals), len(DIMENSIONS)))
    for index, signal in enumerate(signals, len(LABELS)):
        weights[index, DIMENSIONS.index(signal)] = 5
    heads = Heads(signals, weights, np.array([0.0] * len(LABELS) + [-3.0] * len(signals)), np.ones(len(signals)))
    thresholds = dict.fromkeys(signals, 0.5) | ({"possible_risk": 0.2} if "imminent" in signals else {})
    splitter, encoder = SimpleNamespace(split=split_stub_text), SimpleNamespace(encode=encode_stub_tokens)
    return Classifier(version, splitter, encoder, heads, thresholds)


@pytest.fixture
def install_stub_model(monkeypatch):
    """`install_stub_model(version)` replaces the served model with a stub of that version."""

    def install_version(version, signals=SIGNALS):
        classifier = build_stub_classifier(version, signals)
        monkeypatch.setattr(active_model, "_load_cached_classifier", lambda _: classifier)
        return classifier

    return install_version


@pytest.fixture
def stub_model(install_stub_model):
    return install_stub_model("stub")
