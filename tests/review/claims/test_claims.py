from dataclasses import replace

from app.review.cases.filters import CaseFilter
from app.review.claims.service import (
    claim_case,
    claim_next_case,
    record_skip,
    release_case_claim,
    release_user_claims,
    renew_case_claim,
)
from app.review.decisions.service import record_decision
from app.review.queries import get_unclaimed_urgent_cases
from app.review.service import release_user_assignments, run_maintenance
from testkit.users import make_user
from tests.support.cases import make_case, screen_post
from tests.support.queue import DISMISS, get_time_days_ago, run_concurrently


def test_claim_next_case_returns_the_held_case_until_it_is_decided(db, moderator):
    first = make_case(db, lane="review")
    assert claim_next_case(db, moderator) == first
    urgent = make_case(db)
    assert claim_next_case(db, moderator) == first
    record_decision(db, moderator, first, DISMISS)
    assert claim_next_case(db, moderator) == urgent


def test_concurrent_users_claim_different_cases(db):
    users = [make_user("moderator", f"m{number}") for number in range(6)]
    case_ids = [make_case(db) for _ in range(5)]
    db.commit()
    claimed_ids = run_concurrently(*(lambda db, user=user: claim_next_case(db, user) for user in users))
    assert sorted(filter(None, claimed_ids)) == case_ids


def test_concurrent_requests_of_one_user_claim_one_case(db, moderator):
    first, _ = make_case(db), make_case(db)
    db.commit()
    assert run_concurrently(*[lambda db: claim_next_case(db, moderator)] * 4) == [first] * 4


def test_claim_case_releases_the_previous_claim(db, moderator, other_moderator):
    first, second = make_case(db), make_case(db)
    assert claim_case(db, moderator, first)
    assert not claim_case(db, other_moderator, first)
    assert claim_case(db, moderator, second)
    assert claim_next_case(db, other_moderator) == first


def test_release_case_claim_affects_only_the_holder(db, moderator, other_moderator):
    case_id = make_case(db)
    claim_next_case(db, moderator)
    release_case_claim(db, other_moderator, case_id)
    assert claim_next_case(db, other_moderator) is None
    release_case_claim(db, moderator, case_id)
    assert claim_next_case(db, other_moderator) == case_id


def test_claim_expires_unless_renewed(db, moderator, other_moderator, advance_clock):
    case_id = make_case(db, lane="review")
    claim_next_case(db, moderator)
    advance_clock(minutes=4)
    assert renew_case_claim(db, moderator, case_id, idle_seconds=3600)
    advance_clock(minutes=4)
    assert claim_next_case(db, other_moderator) is None
    advance_clock(minutes=2)
    assert claim_next_case(db, other_moderator) == case_id
    assert not renew_case_claim(db, moderator, case_id)


def test_urgent_claim_expires_after_five_idle_minutes(db, moderator, other_moderator, advance_clock):
    case_id = make_case(db)
    claim_next_case(db, moderator)
    advance_clock(seconds=280)
    assert renew_case_claim(db, moderator, case_id, idle_seconds=280)
    assert claim_next_case(db, other_moderator) is None
    advance_clock(seconds=30)
    assert not renew_case_claim(db, moderator, case_id, idle_seconds=310)
    assert claim_next_case(db, other_moderator) == case_id


def test_expired_claim_does_not_precede_an_urgent_case(db, moderator, advance_clock):
    stale = make_case(db, lane="review")
    claim_next_case(db, moderator)
    advance_clock(hours=20)
    urgent = make_case(db)
    assert claim_next_case(db, moderator) == urgent
    assert not renew_case_claim(db, moderator, stale)


def test_skip_excludes_the_case_temporarily_and_only_for_that_user(db, moderator, other_moderator, advance_clock):
    urgent, other = make_case(db), make_case(db, lane="review")
    for case_id in (urgent, other):
        assert claim_next_case(db, moderator) == case_id
        record_skip(db, moderator, case_id)
    run_maintenance(db)
    assert claim_next_case(db, moderator) is None
    assert claim_next_case(db, other_moderator) == urgent
    advance_clock(minutes=6)
    assert claim_next_case(db, moderator) == urgent
    record_decision(db, moderator, urgent, DISMISS)
    assert claim_next_case(db, moderator) is None
    advance_clock(hours=1)
    assert claim_next_case(db, moderator) == other


def test_upgrade_cancels_skips(db, moderator):
    case_id = make_case(db, lane="review")
    record_skip(db, moderator, case_id)
    screen_post(db, case_id, "urgent")
    assert claim_next_case(db, moderator) == case_id


def test_avoided_flag_is_not_served_but_counts_for_alerts(db, moderator):
    make_case(db)
    flagless = make_case(db, lane="unreadable")
    assert claim_next_case(db, replace(moderator, avoided_flags=("suicide",))) == flagless
    assert get_unclaimed_urgent_cases(db).count == 1


def test_claim_next_case_applies_the_filter(db, moderator, other_moderator):
    urgent, _, expected_id = make_case(db), make_case(db, "pears", "review"), make_case(db, "apples", "review")
    claim_next_case(db, moderator)
    assert claim_next_case(db, moderator, CaseFilter(q="apples", lane="review")) == expected_id
    assert claim_next_case(db, other_moderator) == urgent


def test_unclaimed_urgent_cases_exclude_backlog_and_claimed_cases(db, moderator):
    make_case(db, created_at=get_time_days_ago(8))
    make_case(db, lane="review")
    assert get_unclaimed_urgent_cases(db) is None
    make_case(db)
    assert get_unclaimed_urgent_cases(db).count == 1
    claim_next_case(db, moderator)
    assert get_unclaimed_urgent_cases(db) is None
    release_user_assignments(db, moderator.id)
    assert get_unclaimed_urgent_cases(db).count == 1


def test_release_user_claims_makes_the_case_available(db, moderator, other_moderator):
    case_id = make_case(db)
    claim_next_case(db, moderator)
    release_user_claims(db, moderator.id)
    assert claim_next_case(db, other_moderator) == case_id


def test_skipped_possible_risk_returns_before_its_target(db, moderator, advance_clock):
    case_id = make_case(db, lane="review", flag="suicide")
    record_skip(db, moderator, case_id)
    advance_clock(minutes=6)
    assert claim_next_case(db, moderator) == case_id


def test_claim_and_skip_stored_under_a_fast_clock_are_expired(db, moderator, other_moderator, advance_clock):
    case_id = make_case(db)
    advance_clock(days=1)
    record_skip(db, other_moderator, case_id)
    claim_case(db, moderator, case_id)
    advance_clock(days=-1)
    assert get_unclaimed_urgent_cases(db).count == 1
    assert claim_next_case(db, other_moderator) == case_id
