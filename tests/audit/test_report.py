from datetime import UTC, date, datetime, timedelta

from time_machine import travel

from app.audit.enums import AuditEvent
from app.audit.report import build_period_report
from app.audit.service import record_event
from app.privacy.tasks.erasure import erase_post_versions
from app.review.cases.service import flag_manually
from app.review.decisions.escalation import cancel_escalation, record_escalation
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.decisions.tasks import undo_last_action
from app.review.decisions.undo import reopen_decided_case
from app.review.enums import DecisionAction, FollowUpOutcome
from app.review.follow_ups.service import record_follow_up_outcome
from testkit.users import make_user
from tests.support.audit import make_decided_case
from tests.support.cases import make_case


def get_stats_by_title(db):
    db.commit()
    return {stats.title: stats for stats in build_period_report(db, None, None).categories}


def test_report_counts_by_category_and_survives_erasure(db):
    moderator, admin = make_user("moderator", "sam"), make_user("admin", "ada")
    confirmed = make_decided_case(db)
    make_decided_case(db, action="dismiss")
    make_decided_case(db, action="recategorize", label="stress", lane="review", flag="anxiety")
    make_case(db, lane="clear")
    record_escalation(db, moderator, waiting := make_case(db))
    cancel_escalation(db, admin, waiting)
    record_follow_up_outcome(db, moderator, confirmed, FollowUpOutcome.CONTACTED)
    db.commit()
    erase_post_versions("ada", confirmed)

    suicide, anxiety = get_stats_by_title(db).values()
    measures = ("queued", "decided:confirm", "decided:dismiss", "escalated")
    assert [suicide.counts[name] for name in measures] == [3, 1, 1, 1]
    assert suicide.sum_measure("seconds_to_follow_up") == anxiety.counts["decided:recategorize"] == 1
    assert build_period_report(db, None, None).overall.counts["screened"] == 5


def test_report_omits_undone_decisions_and_counts_overturned_ones(db):
    moderator, admin = make_user("moderator", "sam"), make_user("admin", "ada")
    case = make_decided_case(db)
    undo_last_action(db, moderator)
    assert get_stats_by_title(db)["Suicide risk"].sum_measure("decided") == 0
    record_decision(db, moderator, case, DecisionInput(DecisionAction.DISMISS))
    assert get_stats_by_title(db)["Suicide risk"].counts["overturned"] == 0

    reopen_decided_case(db, admin, case)
    record_decision(db, admin, case, DecisionInput(DecisionAction.CONFIRM))
    stats = get_stats_by_title(db)["Suicide risk"]
    measures = ("undone", "reopened", "overturned", "decided:confirm", "decided:dismiss")
    assert [stats.counts[name] for name in measures] == [1, 1, 1, 1, 0]
    assert stats.sum_measure("seconds_waited") == 1


def test_report_keeps_an_overturned_decision_when_the_second_decider_undoes_and_repeats(db, admin):
    case_id = make_decided_case(db, action="dismiss")
    reopen_decided_case(db, admin, case_id)
    record_decision(db, admin, case_id, DecisionInput(DecisionAction.CONFIRM))
    db.commit()
    undo_last_action(db, admin)
    record_decision(db, admin, case_id, DecisionInput(DecisionAction.CONFIRM))
    assert get_stats_by_title(db)["Suicide risk"].counts["overturned"] == 1


def test_report_counts_a_disagreeing_second_review_as_escalated(db):
    for agrees in (True, False):
        record_event(db, AuditEvent.SECOND_REVIEW, "kim", flag="suicide", details={"agrees": agrees})
    assert get_stats_by_title(db)["Suicide risk"].counts["escalated"] == 1


def test_report_counts_a_manually_upgraded_case_under_one_category(db, moderator):
    flag_manually(db, moderator, make_case(db, lane="review", flag="anxiety"), "suicide")
    assert {title: stats.counts["queued"] for title, stats in get_stats_by_title(db).items()} == {"Suicide risk": 1}


def test_report_rounds_durations_up(db):
    for seconds in (*[50] * 5, *[400] * 4, 10**8):
        record_event(
            db, AuditEvent.DECISION, "sam", action="confirm", flag="stress", details={"seconds_waited": seconds}
        )
    stats = get_stats_by_title(db)["Stress"]
    assert [stats.get_percentile_bucket("seconds_waited", fraction) for fraction in (0.5, 0.9, 1)] == [
        *(("≤", 60), ("≤", 600), (">", 30 * 86400)),
    ]
    assert stats.get_percentile_bucket("seconds_to_decide", 0.5) is None


def test_report_counts_each_day_of_any_period_once(db):
    days = [date(2023, 12, 31), *(date(2024, month, day) for month in (1, 2, 3) for day in (1, 15, 29))]
    for day in days:
        with travel(datetime(day.year, day.month, day.day, 23, 59, tzinfo=UTC), tick=False):
            record_event(db, AuditEvent.SIGN_IN, "sam")
            db.commit()
    ends = sorted({*days, date(2024, 1, 31), date(2024, 3, 31), days[0] - timedelta(days=40)})
    for first in ends:
        for last in (end for end in ends if end >= first):
            count = build_period_report(db, first, last).events.get(AuditEvent.SIGN_IN, 0)
            assert count == sum(first <= day <= last for day in days), (first, last)
