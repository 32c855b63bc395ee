import numpy as np

from app.classifier.heads import Heads
from app.classifier.labels import LABELS, REQUIRED_SIGNALS
from app.training.signal_refit import FOLD_COUNT, refit_signal

RISK_INDEX = len(LABELS)
POST_COUNT = 300
HEADS = Heads(REQUIRED_SIGNALS, np.zeros((RISK_INDEX + 3, 2)), np.zeros(RISK_INDEX + 3), np.ones(3))
TARGETS = np.arange(POST_COUNT) % 2 * 1.0
FOLDS = np.arange(POST_COUNT) % FOLD_COUNT
# A positive post has one window with the first feature set, beside a harmless window.
EMBEDDINGS = [np.array([[target, 1.0], [0.0, 1.0]]) for target in TARGETS]


def compute_risk_logit(heads, embeddings):
    return heads.compute_logits(embeddings, np.ones(len(embeddings)))[RISK_INDEX]


def test_refit_signal_separates_posts_through_pooling():
    heads = refit_signal(HEADS, "risk", EMBEDDINGS, TARGETS, np.ones(POST_COUNT), FOLDS)[0]
    assert compute_risk_logit(heads, EMBEDDINGS[0]) < -1
    assert compute_risk_logit(heads, EMBEDDINGS[1]) > 1


def test_refit_signal_changes_no_other_output():
    heads = refit_signal(HEADS, "risk", EMBEDDINGS, TARGETS, np.ones(POST_COUNT), FOLDS)[0]
    assert np.flatnonzero(heads.weights.any(axis=1)).tolist() == [RISK_INDEX]


def test_refit_signal_ignores_the_targets_of_the_held_out_fold():
    flipped_targets = np.where(FOLDS == 0, 1 - TARGETS, TARGETS)
    expected = refit_signal(HEADS, "risk", EMBEDDINGS, TARGETS, np.ones(POST_COUNT), FOLDS)[0]
    actual = refit_signal(HEADS, "risk", EMBEDDINGS, flipped_targets, np.ones(POST_COUNT), FOLDS)[0]
    np.testing.assert_array_equal(actual.weights, expected.weights)
