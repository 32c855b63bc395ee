"""Calibration and the readiness check, on a model whose logits are set by keywords."""

import numpy as np
import pytest

from app.classifier.labels import REQUIRED_SIGNALS
from app.classifier.model_directory import load_classifier
from app.training.calibration import calibrate_model, fit_first_stage_margin, fit_threshold
from app.training.datasets import Datasets, Row
from app.training.recipe import Recipe, ThresholdConfig
from app.training.validation import build_validation_report
from tests.classifier.factories import write_keyword_model, write_two_stage_model

PROBABILITIES = {"harmless": np.linspace(0, 0.6, 200), "noisy": np.linspace(0, 0.9, 200), "risk": np.linspace(0.4, 1)}
KEYWORD_BY_LABEL = {"none": "garden", "suicide": "hopeless", "abuse": "idiot", "anxiety": "panic"}
REQUIRED_THRESHOLDS = {signal: {"max_rate": {"harmless": 0.01}} for signal in REQUIRED_SIGNALS}


def build_rows(keyword_by_label=KEYWORD_BY_LABEL, row_count=100):
    return [
        Row(f"This is the {keyword} story of day {label_index} {index}", label, "forum")
        for label_index, (label, keyword) in enumerate(keyword_by_label.items())
        for index in range(row_count)
    ]


def run_calibration(model_directory, rows, **calibration):
    """Return the calibrated classifier and its validation report."""
    calibration = {"class_datasets": {"all": 1}, "datasets": {"harmless": {}}} | calibration
    recipe = Recipe(encoder={"base": "any"}, datasets={"all": {}}, calibration=calibration)
    datasets = Datasets({"all": rows}, {"all": rows, "harmless": [row for row in rows if row.label == "none"]})
    result = calibrate_model(model_directory, recipe, datasets)
    classifier = load_classifier(str(model_directory))
    return classifier, build_validation_report(recipe.calibration, datasets, classifier.heads.signals, result)


@pytest.fixture
def model_directory(tmp_path):
    return write_keyword_model(tmp_path, REQUIRED_SIGNALS)


def test_fit_threshold_returns_lowest_value_within_every_max_rate():
    threshold = fit_threshold(ThresholdConfig(max_rate={"harmless": 0.05, "noisy": 0.1}), PROBABILITIES)
    assert 0.09 <= np.mean(PROBABILITIES["noisy"] >= threshold) <= 0.1


def test_fit_threshold_prefers_min_rate_to_max_rate():
    threshold = fit_threshold(ThresholdConfig(max_rate={"harmless": 0.01}, min_rate={"risk": 0.9}), PROBABILITIES)
    assert 0.9 <= np.mean(PROBABILITIES["risk"] >= threshold) <= 0.94


def test_fit_threshold_returns_none_without_max_rate_dataset():
    assert fit_threshold(ThresholdConfig(max_rate={"missing": 0.01}, min_rate={"risk": 0.9}), PROBABILITIES) is None


@pytest.mark.parametrize(
    ("margins", "max_loss", "expected"),
    [([3, 2, 1, -1], 0, 3), ([3, 2, 1, -1], 0.25, 2), ([3, 2, 1, -1], 1, 0), ([-np.inf, -2], 0, 0), ([1.231], 0, 1.24)],
)
def test_fit_first_stage_margin_limits_lost_fraction(margins, max_loss, expected):
    assert fit_first_stage_margin(margins, max_loss) == expected


def test_calibrate_model_moves_class_probabilities_to_priors(model_directory):
    rows = [Row("the same words", label, "forum") for label in ("none", "suicide")] * 500
    classifier, _ = run_calibration(model_directory, rows, class_priors={"suicide": 1, "none": 3})
    assert classifier.screen("the same words").scores["none"] == pytest.approx(0.75, abs=0.02)


def test_calibrate_model_ngrams_change_classes_but_not_signals(model_directory):
    # A three-signal keyword model gives these words the same logits, so only their n-grams differ.
    keyword_by_label = {"stress": "tonight", "bipolar": "revenge", "none": "garden"}
    signals_before = load_classifier(str(model_directory)).screen("Another tonight story").signals
    classifier, _ = run_calibration(model_directory, build_rows(keyword_by_label), ngram_datasets=["all"])
    verdicts = [classifier.screen(f"This is the {keyword} story of day 5 5") for keyword in keyword_by_label.values()]
    assert [verdict.label for verdict in verdicts] == list(keyword_by_label)
    assert all(verdict.signals == signals_before for verdict in verdicts)


def test_calibrate_model_fits_both_risk_thresholds(model_directory):
    rows = build_rows({"none": "garden"}, 96) + build_rows({"none": "weary"}, 4)
    thresholds = {"risk": {"max_rate": {"harmless": 0.01}}, "possible_risk": {"max_rate": {"harmless": 0.1}}}
    classifier, _ = run_calibration(model_directory, rows, thresholds=thresholds)
    lanes = [classifier.screen(f"This is the {keyword} story").lane for keyword in ("garden", "weary", "hopeless")]
    assert lanes == ["clear", "review", "urgent"]


def test_calibrate_model_raises_margin_until_first_stage_loses_no_flagged_post(tmp_path):
    model_directory = write_two_stage_model(tmp_path, margin=0, ignored_keywords=["hopeless"])
    text = "This is the hopeless story of day 1 1"
    assert load_classifier(str(model_directory)).screen(text).lane == "clear"
    classifier, _ = run_calibration(model_directory, build_rows(), max_first_stage_loss={"all": 0})
    assert classifier.screen(text).lane == "urgent"


def test_validation_report_accepts_fitted_accurate_model(model_directory):
    _, report = run_calibration(model_directory, build_rows(), thresholds=REQUIRED_THRESHOLDS)
    assert report.problems == []
    assert "risk: AUC 1.000" in report.lines


def test_validation_report_rejects_thresholds_from_too_few_rows(model_directory):
    _, report = run_calibration(model_directory, build_rows(row_count=99), thresholds=REQUIRED_THRESHOLDS)
    assert "The thresholds of risk, abuse, distress were not fitted" in report.problems[0]


def test_validation_report_rejects_threshold_missing_from_recipe(model_directory):
    _, report = run_calibration(model_directory, build_rows(), thresholds={"risk": REQUIRED_THRESHOLDS["risk"]})
    assert "The thresholds of abuse, distress were not fitted" in report.problems[0]


def test_validation_report_rejects_signal_at_chance(model_directory):
    rows = build_rows(KEYWORD_BY_LABEL | {"suicide": "garden"})
    _, report = run_calibration(model_directory, rows, thresholds=REQUIRED_THRESHOLDS)
    assert report.problems == ["The signal risk is little or no better than chance (AUC 0.50)."]


def test_validation_report_rejects_unmeasured_signal(tmp_path):
    model_directory = write_keyword_model(tmp_path, ("risk", "threat", "abuse", "distress"))
    thresholds = REQUIRED_THRESHOLDS | {"threat": {"max_rate": {"harmless": 0.01}}}
    _, report = run_calibration(model_directory, build_rows(), thresholds=thresholds)
    assert "The signal threat was not measured" in report.problems[0]


def test_validation_report_rejects_margin_from_too_few_flagged_rows(tmp_path):
    _, report = run_calibration(write_two_stage_model(tmp_path), build_rows(), max_first_stage_loss={"harmless": 0})
    assert "margin was not fitted" in " ".join(report.problems)
