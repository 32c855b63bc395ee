import numpy as np
import pytest

from app.classifier.labels import LABELS, REQUIRED_SIGNALS, SIGNALS
from app.classifier.lanes import build_verdict

THRESHOLDS = dict.fromkeys(SIGNALS, 0.5) | {"possible_risk": 0.2}
STATED_RISK_LOGIT, POSSIBLE_RISK_LOGIT = 2, -1


def build_verdict_from(logits, thresholds=THRESHOLDS, signals=SIGNALS, **options):
    values = np.array([logits.get(output, -5.0) for output in (*LABELS, *signals)])
    return build_verdict(values, signals, thresholds, **options)


@pytest.mark.parametrize(
    ("logits", "expected_lane", "expected_flag"),
    [
        ({"none": 3}, "clear", None),
        ({"suicide": 3}, "clear", None),
        ({"risk": STATED_RISK_LOGIT}, "urgent", "suicide"),
        ({"risk": POSSIBLE_RISK_LOGIT}, "review", "suicide"),
        ({"risk": -2}, "clear", None),
        ({"threat": 1}, "urgent", "threat"),
        ({"victim_report": 1}, "review", "victim_report"),
        ({"eating_disorder": 1}, "review", "eating_disorder"),
        ({"bipolar": 3, "distress": 4, "risk": 0}, "urgent", "suicide"),
        ({"anxiety": 3, "abuse": 1, "distress": 2}, "review", "anxiety"),
        ({"anxiety": 3, "abuse": 2, "distress": 1}, "review", "other_abuse"),
    ],
)
def test_build_verdict_chooses_lane_and_flag_by_thresholds(logits, expected_lane, expected_flag):
    verdict = build_verdict_from(logits)
    assert verdict.lane == expected_lane
    assert verdict.flag == expected_flag


@pytest.mark.parametrize(
    ("logits", "expected_flag"),
    [
        ({"stress": 3, "none": 2, "distress": 1}, "stress"),
        ({"stress": 3, "none": 2.5, "distress": 1}, "other_distress"),
        ({"age_bullying": 3, "none": 2, "abuse": 1}, "age_bullying"),
        ({"age_bullying": 3, "gender_bullying": 2.5, "abuse": 1}, "other_abuse"),
    ],
)
def test_build_verdict_names_class_only_above_min_probability(logits, expected_flag):
    assert build_verdict_from(logits).flag == expected_flag


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        ({"risk": STATED_RISK_LOGIT, "imminent": 1}, True),
        ({"risk": STATED_RISK_LOGIT}, False),
        ({"risk": POSSIBLE_RISK_LOGIT, "imminent": 1}, False),
        ({"threat": 1, "imminent": 1}, False),
    ],
)
def test_build_verdict_marks_imminent_only_with_stated_risk(logits, expected):
    assert build_verdict_from(logits).imminent is expected


def test_build_verdict_orders_other_flags_by_severity():
    verdict = build_verdict_from(dict.fromkeys(SIGNALS, 3) | {"risk": 1, "distress": 5})
    assert verdict.flag == "suicide"
    assert verdict.other_flags == ("threat", "victim_report", "eating_disorder", "other_distress", "other_abuse")


def test_build_verdict_puts_possible_risk_before_other_review_flags():
    verdict = build_verdict_from({"risk": POSSIBLE_RISK_LOGIT, "victim_report": 5})
    assert verdict.flag == "suicide"
    assert verdict.other_flags == ("victim_report",)


def test_build_verdict_keeps_possible_risk_beside_threat():
    verdict = build_verdict_from({"risk": POSSIBLE_RISK_LOGIT, "threat": 1, "abuse": 5})
    assert verdict.flag == "threat"
    assert verdict.other_flags == ("suicide", "other_abuse")


def test_build_verdict_prefers_flag_threshold_to_signal_threshold():
    thresholds = THRESHOLDS | {"stress": 0.1}
    assert build_verdict_from({"stress": 3, "distress": -1}, thresholds).flag == "stress"
    assert build_verdict_from({"anxiety": 3, "distress": -1}, thresholds).flag is None


def test_build_verdict_without_possible_risk_threshold_has_one_tier():
    thresholds = dict.fromkeys(REQUIRED_SIGNALS, 0.5)
    assert build_verdict_from({"risk": POSSIBLE_RISK_LOGIT}, thresholds, REQUIRED_SIGNALS).lane == "clear"


def test_build_verdict_confidence_is_probability_of_flag_signal():
    assert build_verdict_from({"bipolar": 3, "distress": 4, "risk": 0}).confidence == 0.5
    assert build_verdict_from({}).confidence is None


@pytest.mark.parametrize(
    ("logits", "expected_lane"), [({}, "unreadable"), ({"risk": 2}, "urgent"), ({"abuse": 2}, "review")]
)
def test_build_verdict_makes_only_unflagged_post_unreadable(logits, expected_lane):
    assert build_verdict_from(logits, is_readable=False).lane == expected_lane


def test_build_verdict_rejects_nan_logit():
    with pytest.raises(ArithmeticError):
        build_verdict_from({"risk": np.nan})
