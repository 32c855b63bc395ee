import numpy as np
import pytest
from sklearn import metrics

from app.classifier.labels import LABELS
from app.study.entries import Entry
from app.study.metrics import build_table
from app.study.paper import TEST_CLASS_COUNTS
from app.study.results import Predictions, Result


def build_rows(y_true, predictions, class_priors, model="tfidf-logreg"):
    return build_table([Result(Entry(model, "base", None), [], "", list(y_true), predictions)], class_priors)


def test_build_table_matches_scikit_learn_with_sample_weights():
    rng = np.random.default_rng(0)
    indices = rng.integers(10, size=2000)
    predictions = Predictions.from_probabilities(rng.dirichlet(np.ones(10), 2000) * 0.8 + 0.2 * np.eye(10)[indices])
    y_true = np.array(LABELS)[indices]
    weights = [TEST_CLASS_COUNTS[label] / (y_true == label).sum() for label in y_true]
    (row,) = build_rows(y_true, predictions, TEST_CLASS_COUNTS)
    arguments = {"y_true": y_true, "y_pred": predictions.labels, "sample_weight": weights}
    assert [estimate.value for estimate in row.overall.values()] == pytest.approx(
        [
            metrics.accuracy_score(**arguments),
            metrics.f1_score(**arguments, average="macro"),
            metrics.f1_score(**arguments, average="weighted"),
            metrics.precision_score(**arguments, average="macro"),
            metrics.recall_score(**arguments, average="macro"),
        ]
    )
    assert row.suicide_curves.auprc == pytest.approx(
        metrics.average_precision_score(y_true == "suicide", predictions.suicide_probabilities, sample_weight=weights)
    )


def test_build_table_interval_matches_normal_approximation():
    predictions = Predictions((["suicide"] * 4 + ["none"]) * 80 + (["none"] * 4 + ["suicide"]) * 80)
    (row,) = build_rows(["suicide"] * 400 + ["none"] * 400, predictions, {"suicide": 1, "none": 1})
    margin = 1.96 * (0.8 * 0.2 / 800) ** 0.5
    assert row.overall["Accuracy"] == pytest.approx((0.8, 0.8 - margin, 0.8 + margin), abs=0.004)


def test_build_table_counts_only_cross_domain_errors_in_bullying_rates():
    predictions = Predictions(["suicide", "none", "stress", "age_bullying", "gender_bullying", "none"])
    (row,) = build_rows(["suicide"] * 4 + ["age_bullying"] * 2, predictions, {"suicide": 4, "age_bullying": 2})
    assert row.false_bullying_rate == 0.25
    assert row.missed_bullying_rate == 0.5


def test_build_table_scores_zero_shot_with_and_without_unmappable_answers():
    predictions = Predictions(["suicide", None, "none", "none"], unmapped_counts={"empty": 1})
    y_true = ["suicide"] * 2 + ["none"] * 2
    included_row, excluded_row = build_rows(y_true, predictions, {"suicide": 1, "none": 1}, "zero-shot")
    assert included_row.overall["Accuracy"].value == 0.75
    assert excluded_row.overall["Accuracy"].value == 1
    assert included_row.notes == ["25.0% of answers unmappable, 1 empty"]
