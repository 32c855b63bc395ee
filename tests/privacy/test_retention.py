from datetime import timedelta

import pytest
from click.testing import CliRunner
from sqlalchemy import select, update
from time_machine import travel

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.audit.verification import verify_log
from app.cli import main
from app.core.clock import get_utc_now
from app.policy.service import load_policy
from app.posts.models import Post
from app.privacy.deletion import DELETION_CHUNK_SIZE
from app.privacy.retention import RetentionSettings, set_retention_periods
from app.privacy.tasks.retention import apply_retention
from app.review.decisions.escalation import record_escalation, set_case_hold
from app.review.enums import FollowUpOutcome
from app.review.follow_ups.service import record_follow_up_outcome
from app.review.models import Case, FollowUp
from testkit.posts import make_post
from tests.support.audit import get_audit_entries, make_decided_case
from tests.support.cases import make_case


@pytest.fixture
def apply_retention_after(db):
    """`apply_retention_after(days)` applies retention that many days from now, and returns the remaining post ids."""

    def apply_and_list(days):
        db.commit()
        with travel(get_utc_now() + timedelta(days=days)):
            apply_retention()
        return set(db.scalars(select(Post.id)))

    return apply_and_list


def test_retention_deletes_nothing_until_periods_are_set(db, apply_retention_after):
    post_ids = {make_decided_case(db, action="dismiss"), make_case(db, lane="clear")}
    assert apply_retention_after(9999) == post_ids
    set_retention_periods(db, "ada", None, None)
    assert apply_retention_after(9999) == post_ids


def test_retention_applies_separate_periods_to_cleared_and_decided_posts(db, apply_retention_after):
    decided = make_decided_case(db, action="dismiss", note="a figure of speech")
    cleared = {make_case(db, lane="clear") for _ in range(3)}
    record_event(db, AuditEvent.SEARCH, "sam", erasable={"words": "goodbye"})
    set_retention_periods(db, "ada", 30, 90)
    assert apply_retention_after(29) == {decided, *cleared}
    assert apply_retention_after(31) == {decided}
    assert not get_audit_entries(db, "search")[0]["erased"]
    assert apply_retention_after(91) == set()
    assert get_audit_entries(db, "decision")[0]["erased"]
    assert get_audit_entries(db, "search")[0]["erased"]
    assert sum(entry["facts"]["posts"] for entry in get_audit_entries(db, "retention")) == 4
    assert verify_log().failure is None


def test_retention_removes_more_than_one_chunk(db, apply_retention_after):
    for _ in range(DELETION_CHUNK_SIZE + 1):
        make_case(db, lane="clear")
    set_retention_periods(db, "ada", 1, 1)
    assert apply_retention_after(2) == set()


def test_retention_keeps_unfinished_and_held_posts(db, moderator, apply_retention_after):
    held, escalated, _plain = (make_decided_case(db, action="dismiss") for _ in range(3))
    followed_up = make_decided_case(db)
    set_case_hold(db, moderator, held)
    record_escalation(db, moderator, escalated)
    kept_ids = {held, escalated, followed_up, make_case(db), make_case(db, lane="unreadable"), make_post(db)}
    set_retention_periods(db, "ada", 1, 1)
    assert apply_retention_after(9999) == kept_ids


def test_decided_period_runs_from_decision_or_end_of_follow_up(db, moderator, apply_retention_after):
    dismissed, followed_up = make_decided_case(db, action="dismiss"), make_decided_case(db)
    record_follow_up_outcome(db, moderator, followed_up, FollowUpOutcome.CONTACTED)
    db.execute(update(Case).filter_by(id=dismissed).values(decided_at=get_utc_now() + timedelta(days=10)))
    db.execute(update(FollowUp).values(closed_at=get_utc_now() + timedelta(days=20)))
    set_retention_periods(db, "ada", 1, 5)
    assert apply_retention_after(14) == {dismissed, followed_up}
    assert apply_retention_after(16) == {followed_up}
    assert apply_retention_after(26) == set()


def test_retention_form_asks_before_saving_period_that_deletes_at_once(db, create_session_client):
    client = create_session_client("admin")
    make_case(db, lane="clear")
    db.execute(update(Post).values(received_at=get_utc_now() - timedelta(days=10)))
    db.commit()
    form = {"cleared_days": "3", "decided_days": ""}
    assert "1 cleared post" in client.post("/admin/privacy/retention", data=form).text
    assert not load_policy(db, RetentionSettings).chosen
    client.post("/admin/privacy/retention", data=form | {"confirmed": "true"})
    db.commit()  # Settings are read once a transaction.
    assert load_policy(db, RetentionSettings) == RetentionSettings(chosen=True, cleared_days=3)
    assert get_audit_entries(db, "settings")[0]["facts"]["changes"]["cleared_days"] == {"from": None, "to": 3}
    assert client.post("/admin/privacy/retention", data={"cleared_days": "0"}).status_code == 422


def test_api_and_command_set_retention_periods(create_api_client):
    client, url = create_api_client("admin"), "/api/v1/privacy/retention"
    assert client.put(url, json={"cleared_days": 30}).status_code == 422
    assert client.put(url, json={"cleared_days": 30, "decided_days": 90}).json()["chosen"]
    output = CliRunner().invoke(main, ["privacy", "retention", "--decided", "forever", "--apply"]).stdout
    assert output == "Cleared posts are kept for 30 days.\nDecided posts are kept for ever.\n"
    assert client.get(url).json() == {"chosen": True, "cleared_days": 30, "decided_days": None}
    assert "number of days" in CliRunner().invoke(main, ["privacy", "retention", "--cleared", "0"]).stderr
