"""Each figure on a small data set. Comments give the arithmetic."""

from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest
from pytest import approx
from time_machine import travel

from app.audit.enums import AuditEvent
from app.audit.report import build_period_report
from app.classifier.labels import REQUIRED_SIGNALS
from app.core.clock import get_utc_now
from app.insights.dashboard import build_dashboard
from app.insights.drift import ScoreShift
from app.insights.statistics import Proportion
from app.parsers import IncomingPost
from app.policy.service import save_policy
from app.posts.models import ScreeningJob
from app.posts.service import store_posts
from app.privacy.deletion import delete_posts
from app.review.cases.service import flag_manually, open_cases
from app.review.claims.service import claim_case
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.decisions.tasks import undo_last_action
from app.review.enums import DecisionAction
from app.review.models import Case
from app.review.policy import ClearedPostSampling, SecondReviewSettings, SlaSettings
from app.screenings.service import store_screenings
from testkit.posts import make_verdict
from tests.support.cases import make_case, screen_post
from tests.support.queue import CONFIRM, DISMISS, get_time_days_ago


def get_figure_rows(db, actor, name, day_count=30):
    db.commit()
    return list(build_dashboard(db, actor, day_count).figures[name].rows)


def screen_posts(db, count, lane, flag=None, confidence=0.9, model_version="v1", signals=None):
    """`signals` limits the verdict to those signals, as with a model that lacks the others."""
    verdict = make_verdict(lane, flag, confidence)
    if signals:
        verdict = replace(verdict, signals={signal: verdict.signals[signal] for signal in signals})
    posts = [IncomingPost(f"Post {index}", id=uuid4().hex) for index in range(count)]
    post_ids = [stored.case for stored in store_posts(db, posts)]
    open_cases(db, store_screenings(db, model_version, dict.fromkeys(post_ids, verdict)))
    return post_ids


def make_sampled_cases(db, count, percent):
    """Sample every post, and then record the probability that `percent` would have given it."""
    save_policy(db, "ada", ClearedPostSampling(sample_percent=100))
    case_ids = screen_posts(db, count, "clear")
    save_policy(db, "ada", ClearedPostSampling())
    for case_id in case_ids:
        db.get_one(Case, case_id).sample_share = percent / 100
    db.commit()
    return case_ids


def screen_report(db, post_id):
    db.add(ScreeningJob(post_id=post_id, live=True))
    db.flush()
    [screening] = store_screenings(db, "v1", {post_id: make_verdict("urgent")})
    screening.is_from_report = True
    return open_cases(db, [screening], has_new_reports=True)


def label_cases(db, actor, case_ids, labels):
    for case_id, label in zip(case_ids, labels.split(), strict=True):
        record_decision(db, actor, case_id, DecisionInput(DecisionAction.RECATEGORIZE, label))


@pytest.fixture
def ten_decisions(db, moderator):
    label_cases(db, moderator, screen_posts(db, 3, "urgent", confidence=0.92), "suicide suicide suicide")
    label_cases(db, moderator, screen_posts(db, 1, "urgent", confidence=0.96), "stress")
    label_cases(db, moderator, screen_posts(db, 2, "urgent", confidence=0.55, model_version="v:2"), "none none")
    label_cases(db, moderator, screen_posts(db, 4, "review", "anxiety", 0.7, "v:2"), "anxiety stress stress none")


def test_waiting_figure_has_one_row_for_each_time_target(db, moderator):
    with travel(start_time := get_utc_now(), tick=False):
        make_case(db)
        make_case(db, lane="review", flag="suicide")
        record_decision(db, moderator, make_case(db, lane="review"), DISMISS)
    with travel(start_time + timedelta(minutes=20), tick=False):
        make_case(db)
        make_case(db, lane="review", created_at=get_time_days_ago(30))
        assert get_figure_rows(db, moderator, "waiting") == [
            ("Urgent", 2, 2, 0, 1200, 900),
            ("Possible risk", 1, 1, 0, 1200, 3600),
            ("Review", 1, 0, 1, None, 86400),
            ("Unreadable", 0, 0, 0, None, 14400),
        ]


def test_daily_figures_count_each_post_once_on_its_first_day(db, moderator):
    with travel(get_time_days_ago(3), tick=False):
        make_case(db)
    with travel(get_time_days_ago(2), tick=False):
        cleared_id, *_ = screen_posts(db, 3, "clear")
        screen_posts(db, 2, "review", "gender_bullying")
    for flag in ("suicide", "other_distress", "victim_report", "eating_disorder"):
        make_case(db, lane="review", flag=flag)
    make_case(db, flag="threat")
    make_case(db, lane="unreadable")
    screen_post(db, cleared_id, "clear")
    days = [get_time_days_ago(count).date() for count in (2, 1, 0)]
    assert get_figure_rows(db, moderator, "posts", 3) == list(zip(days, (5, 0, 6), strict=True))
    assert get_figure_rows(db, moderator, "flags", 3) == [
        (days[0], 0, 0, 2, 0, 0, 0, 0),
        (days[1], 0, 0, 0, 0, 0, 0, 0),
        (days[2], 1, 1, 0, 1, 1, 1, 1),
    ]


def test_time_to_decision_uses_the_target_at_decision_time(db, moderator):
    with travel(start_time := get_time_days_ago(1), tick=False):
        case_ids = [*screen_posts(db, 4, "urgent"), make_case(db, created_at=get_time_days_ago(30))]
    for case_id, minutes in zip(case_ids, (1, 4, 15, 16, 99), strict=True):
        with travel(start_time + timedelta(minutes=minutes), tick=False):
            record_decision(db, moderator, case_id, DISMISS)
    save_policy(db, "ada", SlaSettings(urgent_minutes=60))
    # One of the four live cases exceeds 15 minutes. The median of 4 minutes rounds up to 5, and the p90 of 16 to 30.
    assert get_figure_rows(db, moderator, "time-to-decision") == [("Urgent", 4, 1, 0.75, 300, 1800, 3600)]


def test_time_to_decision_separates_possible_risks_from_the_review_lane(db, moderator):
    with travel(start_time := get_time_days_ago(1), tick=False):
        case_ids = [make_case(db, lane="review", flag=flag) for flag in ("suicide", "stress")]
    with travel(start_time + timedelta(hours=2), tick=False):
        label_cases(db, moderator, case_ids, "none none")
    assert get_figure_rows(db, moderator, "time-to-decision") == [
        ("Possible risk", 1, 1, 0, 7200, 7200, 3600),
        ("Review", 1, 0, 1, 7200, 7200, 86400),
    ]


def test_outcome_figures_count_by_flag_and_by_model_version(db, moderator, ten_decisions):
    assert get_figure_rows(db, moderator, "confirmed-by-flag") == [
        ("Suicide risk", 6, 3, 1, 2, 0.5),
        ("Anxiety", 4, 1, 2, 1, 0.25),
    ]
    assert get_figure_rows(db, moderator, "confirmed-by-version") == [
        ("v1", 4, 3, 1, 0, 0.75),
        ("v:2", 6, 1, 2, 3, approx(1 / 6)),
    ]
    assert get_figure_rows(db, moderator, "recategorized") == [("Anxiety", "Stress", 2), ("Suicide risk", "Stress", 1)]


@pytest.mark.parametrize("lane", ["clear", "review", "unreadable"])
def test_outcome_figures_count_a_manually_flagged_case_under_its_manual_flag(db, moderator, lane):
    case_id = flag_manually(db, moderator, make_case(db, lane=lane), "suicide").id
    record_decision(db, moderator, case_id, CONFIRM)
    assert get_figure_rows(db, moderator, "confirmed-by-flag") == [("Suicide risk", 1, 1, 0, 0, 1)]
    assert get_figure_rows(db, moderator, "recategorized") == []


def test_calibration_counts_any_label_of_the_same_signal_as_upheld(db, moderator, ten_decisions):
    label_cases(db, moderator, screen_posts(db, 2, "urgent", "threat", 0.85), "threat other_abuse")
    assert get_figure_rows(db, moderator, "calibration") == [
        ("Suicide risk", "50% to 60%", 2, approx(0.55), 0),
        ("Suicide risk", "90% to 100%", 4, approx(0.93), 0.75),  # (3 * 0.92 + 0.96) / 4
        ("Distress", "70% to 80%", 4, approx(0.7), 0.75),
        ("Threat", "80% to 90%", 2, approx(0.85), 0.5),
    ]


def test_agreement_with_the_model_excludes_unreadable_posts(db, moderator, ten_decisions):
    record_decision(db, moderator, make_case(db, lane="unreadable"), DISMISS)
    # Four of ten agree. Expected agreement: suicide 0.6 * 0.3 + anxiety 0.4 * 0.1 = 0.22.
    assert get_figure_rows(db, moderator, "agreement") == [("Moderators and the model", 10, 0.4, approx(0.18 / 0.78))]


def test_second_reviews_count_only_in_agreement_between_moderators(db, moderator, other_moderator):
    save_policy(db, "ada", SecondReviewSettings(other_percent=100))
    case_ids = screen_posts(db, 5, "review")
    label_cases(db, moderator, case_ids, "anxiety anxiety anxiety none none")
    for case_id, decision_input in zip(case_ids, (CONFIRM, CONFIRM, DISMISS, DISMISS, DISMISS), strict=True):
        claim_case(db, other_moderator, case_id)
        record_decision(db, other_moderator, case_id, decision_input)
    # Four of five agree. Expected agreement: 0.6 * 0.4 + 0.4 * 0.6 = 0.48.
    assert get_figure_rows(db, moderator, "agreement")[0] == ("Between moderators", 5, 0.8, approx(0.32 / 0.52))
    assert get_figure_rows(db, moderator, "confirmed-by-flag") == [("Anxiety", 5, 3, 0, 2, 0.6)]


def test_misses_are_estimated_from_the_sample_with_a_wilson_interval(db, moderator):
    screen_posts(db, 90, "clear")
    make_case(db, lane="clear", reported=True)  # It has a case, so it does not count as cleared.
    label_cases(db, moderator, make_sampled_cases(db, 10, percent=10), "suicide threat" + " none" * 8)
    # The 95% Wilson intervals for 0, 1 and 2 of 10 are 0 to 0.278, 0.018 to 0.404 and 0.057 to 0.510.
    assert get_figure_rows(db, moderator, "misses") == [
        ("Suicide risk", 100, 10, 1, 10, 2, 40),
        ("Distress", 100, 10, 0, 0, 0, 28),
        ("Abuse", 100, 10, 0, 0, 0, 28),
        ("Threat", 100, 10, 1, 10, 2, 40),
        ("Victim report", 100, 10, 0, 0, 0, 28),
        ("Eating disorder", 100, 10, 0, 0, 0, 28),
        ("Any flag", 100, 10, 2, 20, 6, 51),
    ]


def test_misses_weight_each_sampled_post_by_its_inverse_probability(db, moderator):
    screen_posts(db, 17, "clear")
    label_cases(db, moderator, make_sampled_cases(db, 1, percent=10), "none")
    label_cases(db, moderator, make_sampled_cases(db, 2, percent=20), "suicide none")
    assert get_figure_rows(db, moderator, "misses")[0][:5] == ("Suicide risk", 20, 3, 1, 5)  # 5 / (10 + 5 + 5) of 20.


def test_misses_count_a_sampled_case_once_if_an_urgent_report_reopens_it(db, moderator):
    [case_id] = make_sampled_cases(db, 1, percent=10)
    record_decision(db, moderator, case_id, DISMISS)
    [case] = screen_report(db, case_id)
    record_decision(db, moderator, case.id, CONFIRM)
    assert get_figure_rows(db, moderator, "misses")[0][:3] == ("Suicide risk", 1, 1)


def test_dashboard_warns_of_drift(db, create_session_client):
    auditor = create_session_client("auditor")
    for days_ago, urgent_count in ((7, 2), (6, 25)):
        with travel(get_time_days_ago(days_ago), tick=False):
            screen_posts(db, 100 - urgent_count, "clear")
            screen_posts(db, urgent_count, "urgent", "threat", confidence=0.8)
    assert [row for row in get_figure_rows(db, auditor.actor, "scores") if row[-1] == "Yes"] == [
        ("Threat", 0.1, 0.02, 0.25, "Yes"),
        ("Threat", 0.5, 0.02, 0.25, "Yes"),
    ]
    assert "Threat: 25% of posts scored 50% or more in the last 7 days" in auditor.get("/insights").text


@pytest.mark.parametrize("days_ago", [(10, 0), (0, 10)])
def test_score_figure_omits_a_signal_that_either_period_lacks(db, moderator, days_ago):
    for days, signals in zip(days_ago, (REQUIRED_SIGNALS, None), strict=True):
        with travel(get_time_days_ago(days), tick=False):
            screen_posts(db, 1, "clear", signals=signals)
    assert {row[0] for row in get_figure_rows(db, moderator, "scores")} == {"Suicide risk", "Distress", "Abuse"}


@pytest.mark.parametrize(
    ("earlier_count", "recent_count", "post_count", "expected"),
    [
        (100, 300, 10_000, True),
        (300, 100, 10_000, True),
        (4000, 6000, 10_000, True),
        (2, 6, 200, False),  # Not significant.
        (10_000, 15_000, 1_000_000, False),  # Significant, but small.
        (0, 99, 99, False),
    ],
)
def test_is_drift_requires_a_large_and_significant_shift(earlier_count, recent_count, post_count, expected):
    shift = ScoreShift("risk", 0.5, Proportion(earlier_count, post_count), Proportion(recent_count, post_count))
    assert shift.is_drift is expected


def test_undo_subtracts_a_decision_from_its_original_day(db, moderator):
    with travel(get_time_days_ago(2), tick=False):
        case_ids = [make_case(db), *make_sampled_cases(db, 1, percent=10)]
    for case_id in case_ids:
        with travel(get_time_days_ago(1), tick=False):
            record_decision(db, moderator, case_id, DISMISS)
        save_policy(db, "ada", SlaSettings(urgent_minutes=9999, review_minutes=9999))
        undo_last_action(db, moderator)
    for name in ("time-to-decision", "confirmed-by-flag", "calibration", "agreement", "misses"):
        assert get_figure_rows(db, moderator, name) == [], name


def test_delete_posts_changes_only_the_waiting_figure(db, moderator, ten_decisions):
    last_id = make_case(db)
    db.commit()
    before = build_dashboard(db, moderator, 30).figures
    delete_posts(db, AuditEvent.RETENTION, "system", range(1, last_id + 1), "decided")
    db.commit()
    after = build_dashboard(db, moderator, 30).figures
    assert [name for name in after if after[name] != before[name]] == ["waiting"]


def test_dashboard_counters_add_no_category_to_the_report(db):
    screen_posts(db, 1, "clear")
    db.commit()
    assert build_period_report(db, None, None).categories == []


def test_every_figure_has_a_csv_without_posts(db, create_session_client):
    client = create_session_client("moderator")
    assert "No posts were screened" in client.get("/insights?days=365").text
    for name, figure in build_dashboard(db, client.actor, 30).figures.items():
        assert client.get(f"/insights/{name}.csv").content.decode("utf-8-sig").startswith(figure.columns[0].title)


def test_dashboard_rejects_an_unknown_figure_and_a_period_over_a_year(create_session_client):
    client = create_session_client("moderator")
    assert client.get("/insights/other.csv").status_code == 404
    assert client.get("/insights?days=366").status_code == 422


def test_figure_csv_escapes_formulas(db, moderator, create_session_client):
    label_cases(db, moderator, screen_posts(db, 3, "urgent", model_version="=1+1"), "suicide none none")
    db.commit()
    response = create_session_client("auditor").get("/insights/confirmed-by-version.csv")
    assert response.content.decode("utf-8-sig").splitlines() == [
        "Model version,Decided,Confirmed,Re-categorized,Dismissed,Confirm rate",
        "'=1+1,3,1,0,2,0.333333",
    ]
