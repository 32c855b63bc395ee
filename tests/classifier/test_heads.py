import numpy as np
import pytest

from app.classifier.heads import Heads
from app.classifier.labels import LABELS, SIGNALS

OUTPUT_COUNT = len(LABELS) + len(SIGNALS)


def pool_risk(window_logits, inverse_temperature=2.0):
    temperatures = np.full(len(SIGNALS), inverse_temperature)
    heads = Heads(SIGNALS, np.ones((OUTPUT_COUNT, 1)), np.zeros(OUTPUT_COUNT), temperatures)
    logits = heads.compute_logits(np.array(window_logits, dtype=float)[:, None], np.ones(len(window_logits)))
    return logits[heads.outputs.index("risk")]


def test_compute_logits_adds_no_risk_for_repeated_window():
    assert pool_risk([-3] * 8) == pytest.approx(-3)


def test_compute_logits_keeps_one_high_window_among_many():
    assert pool_risk([5] + [-6] * 19) > 3


def test_compute_logits_stops_discounting_after_eight_windows():
    assert pool_risk([5] + [-6] * 500) == pytest.approx(pool_risk([5] + [-6] * 7), abs=0.01)


def test_compute_logits_with_mean_pooling_stays_low_on_long_post():
    assert pool_risk([-6] * 300, inverse_temperature=0.1) < -2


def test_heads_json_round_trip():
    rng = np.random.default_rng(0)
    heads = Heads(SIGNALS, rng.normal(size=(OUTPUT_COUNT, 4)), rng.normal(size=OUTPUT_COUNT), rng.random(len(SIGNALS)))
    arguments = rng.normal(size=(3, 4)), np.ones(3)
    restored = Heads.from_json(heads.to_json())
    assert restored.compute_logits(*arguments) == pytest.approx(heads.compute_logits(*arguments), abs=1e-4)
