from sqlalchemy import delete

from app.policy.service import save_policy
from app.posts.models import Post
from app.review.coverage import list_flag_coverage, save_preferences
from app.review.decisions.service import record_decision
from app.review.policy import SlaSettings
from app.review.queue.counts import get_case_totals, get_queue_counts
from app.review.service import run_maintenance
from tests.review.cases.factories import make_case_as
from tests.support.audit import get_audit_entries
from tests.support.queue import DISMISS, get_time_days_ago


def test_lane_counts_include_the_backlog(db, moderator, advance_clock):
    make_case_as(db, "stated")
    make_case_as(db, "stated", created_at=get_time_days_ago(8))
    make_case_as(db, "anxiety")
    advance_clock(minutes=16)
    lanes = get_queue_counts(db, moderator).lanes
    assert [(lane.waiting, lane.backlog, lane.is_late) for lane in lanes] == [
        (2, 1, True),
        (1, 0, False),
        (0, 0, False),
    ]


def test_possible_risk_is_late_after_its_own_target(db, moderator, advance_clock):
    make_case_as(db, "anxiety")
    advance_clock(hours=2)
    make_case_as(db, "possible")
    advance_clock(minutes=59)
    assert not get_queue_counts(db, moderator).possible_risks.is_late
    advance_clock(minutes=2)
    assert get_queue_counts(db, moderator).possible_risks.is_late
    save_policy(db, "ada", SlaSettings(possible_risk_minutes=90))
    assert not get_queue_counts(db, moderator).possible_risks.is_late


def test_newest_urgent_advances_only_for_a_live_urgent_case(db, moderator):
    make_case_as(db, "stated", created_at=get_time_days_ago(8))
    make_case_as(db, "anxiety")
    assert get_queue_counts(db, moderator).newest_urgent is None
    make_case_as(db, "stated")
    first_opened_at = get_queue_counts(db, moderator).newest_urgent
    make_case_as(db, "threat")
    assert get_queue_counts(db, moderator).newest_urgent > first_opened_at


def test_totals_survive_deletion_and_compaction(db, moderator):
    deleted_id, decided_id, _ = (make_case_as(db, "stated") for _ in range(3))
    record_decision(db, moderator, decided_id, DISMISS)
    run_maintenance(db)
    db.execute(delete(Post).filter_by(id=deleted_id))
    for _ in range(2):
        assert +get_case_totals(db).waiting == {"urgent": 1}
        assert +get_case_totals(db).decided == {"dismiss": 1}
        run_maintenance(db)


def test_uncovered_flags_are_counted_for_admins_only(db, moderator, other_moderator, admin):
    make_case_as(db, "stated")
    make_case_as(db, "possible")
    make_case_as(db, "threat", other_flags=["suicide"])
    save_preferences(db, moderator, "dark", True, ["suicide", "threat", "stress"])
    assert get_queue_counts(db, admin).uncovered == {}
    save_preferences(db, other_moderator, "auto", False, ["suicide", "threat"])
    assert get_queue_counts(db, admin).uncovered == {"suicide": 3, "threat": 1}
    assert get_queue_counts(db, other_moderator).uncovered == {}


def test_flag_coverage_lists_the_users_who_have_not_opted_out(db, moderator, other_moderator, admin):
    save_preferences(db, moderator, "auto", False, ["victim_report"])
    (coverage,) = [coverage for coverage in list_flag_coverage(db) if coverage.flag == "victim_report"]
    assert (coverage.moderators, coverage.admins) == (["kim"], ["ada"])


def test_opt_out_is_audited_without_the_user(db, moderator):
    save_preferences(db, moderator, "auto", False, ["suicide"])
    (entry,) = get_audit_entries(db, "settings")
    assert "sam" not in entry.values()
