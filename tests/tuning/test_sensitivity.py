from dataclasses import replace

import pytest
from click.testing import CliRunner

from app.classifier.labels import REQUIRED_SIGNALS
from app.cli import main
from app.core.errors import AppError, ConflictError
from app.review.cases.service import open_cases
from app.review.decisions.service import record_decision
from app.screenings.service import store_screenings
from app.tuning.sensitivity import ThresholdEffect, preview_thresholds
from app.tuning.service import set_thresholds
from testkit.posts import make_post, make_verdict
from tests.support.audit import get_audit_entries
from tests.support.queue import CONFIRM, get_time_days_ago, run_concurrently
from tests.tuning.helpers import make_screening

pytestmark = pytest.mark.usefixtures("stub_model")
HALF, ONE = pytest.approx(0.5, 1e-3), pytest.approx(1, 1e-3)


def make_scored_post(db, days_ago, risk=0.0, distress=0.0, version="stub"):
    """Store a screening with only the three required signals, as the first release did."""
    lane = "urgent" if risk >= 0.5 else "review" if distress >= 0.5 else "clear"
    verdict = replace(
        make_verdict("review", "anxiety"),
        signals={"risk": risk, "abuse": 0.0, "distress": distress},
        lane=lane,
        flag={"urgent": "suicide", "review": "anxiety"}.get(lane),
    )
    post_id = make_post(db, created_at=get_time_days_ago(days_ago))
    open_cases(db, store_screenings(db, version, {post_id: verdict}))
    return post_id


def run_thresholds_command(*arguments):
    return CliRunner().invoke(main, ["tuning", "thresholds", *arguments]).output


def test_preview_thresholds_matches_a_manual_count(db, moderator):
    high_risk_id, borderline_id = make_scored_post(db, 1, risk=0.9), make_scored_post(db, 1, risk=0.6, distress=0.8)
    distress_id = make_scored_post(db, 2, distress=0.55)
    make_scored_post(db, 2, distress=0.4)
    make_scored_post(db, 2, distress=0.1)
    make_scored_post(db, 3, version="earlier")
    for post_id in (high_risk_id, borderline_id, distress_id):
        record_decision(db, moderator, post_id, CONFIRM)

    preview = preview_thresholds(db, {"suicide": 0.7, "anxiety": 0.3})  # Six posts in two days: each is 0.5 a day.
    assert preview.effects["suicide"] == ThresholdEffect(ONE, 0, HALF, 2, [borderline_id])
    assert preview.effects["possible_risk"] == ThresholdEffect(added_rate=HALF, confirmed_count=2)
    assert preview.effects["anxiety"] == ThresholdEffect(HALF, HALF, confirmed_count=1)
    assert preview.post_count == 6
    assert preview.outdated_count == 1
    assert preview.new_rate == pytest.approx(2, 1e-3)
    assert preview_thresholds(db, {"anxiety": 1}).effects["anxiety"].missed_case_ids == [distress_id]


def test_preview_thresholds_extrapolates_from_the_latest_posts(db):
    make_scored_post(db, 400)
    for index in range(28):
        make_scored_post(db, 100 + index / 3, risk=0.9 * (index % 2))
    preview = preview_thresholds(db, {}, max_posts=2)
    assert preview.post_count == 2
    assert preview.posts_per_day == 2
    assert preview.current_rate == 1


def test_set_thresholds_applies_only_to_its_own_flag(db):
    set_thresholds(db, "admin", {"stress": 1})
    assert make_screening(db, "distress").flag == "other_distress"
    set_thresholds(db, "admin", {"other_distress": 0.95})
    screening = make_screening(db, "distress")
    assert screening.lane == "clear"
    assert screening.model_version == "stub.2"
    assert set_thresholds(db, "admin", {"other_distress": 0.5, "stress": 0.5}).version == "stub"
    assert [entry["action"] for entry in get_audit_entries(db, "model")] == ["thresholds"] * 3


def test_set_thresholds_moves_the_possible_risk_tier(db):
    assert make_screening(db, "hint").flag == "suicide"
    set_thresholds(db, "admin", {"possible_risk": 0.4})
    assert make_screening(db, "hint").flag is None


@pytest.mark.parametrize("flag", ["suicide", "threat"])
@pytest.mark.parametrize("threshold", [0.751, 1, 0, float("nan"), float("inf")])
def test_set_thresholds_cannot_disable_an_urgent_flag(db, flag, threshold):
    with pytest.raises(AppError, match="between 1% and 75%"):
        set_thresholds(db, "admin", {flag: threshold})


def test_set_thresholds_refuses_a_signal_that_the_model_lacks(db, install_stub_model):
    install_stub_model("stub", REQUIRED_SIGNALS)
    with pytest.raises(AppError, match="no threshold for threat"):
        set_thresholds(db, "admin", {"threat": 0.4})


def test_set_thresholds_accepts_one_of_two_concurrent_changes(db):
    results = run_concurrently(
        *(lambda db, value=value: set_thresholds(db, "admin", {"stress": value}, 0) for value in (0.6, 0.7))
    )
    assert sum(isinstance(result, ConflictError) for result in results) == 1


def test_thresholds_command_sets_and_prints_thresholds(database):
    output = run_thresholds_command("anxiety=62.5")
    assert output.startswith("version stub.1\nsuicide=50\npossible_risk=20\nthreat=50\n")
    assert "\nanxiety=62.5\n" in output


@pytest.mark.parametrize(("argument", "expected"), [("worry=60", "not one of the flags"), ("anxiety", "a percentage")])
def test_thresholds_command_names_an_invalid_argument(database, argument, expected):
    assert expected in run_thresholds_command(argument)
