import json

import pytest

from app.notifications.contacts import add_contact
from app.review.cases.queries import find_case
from app.review.claims.service import claim_case
from app.review.decisions.service import record_decision
from app.review.tasks import send_urgent_case_alerts
from tests.review.cases.factories import make_case_as, screen_as
from tests.support.queue import CONFIRM, get_time_days_ago


@pytest.fixture
def send_alerts(db, receiver, override_settings, advance_clock):
    """Add two contacts. `send_alerts(minutes=1)` advances the clock, runs the task, and returns alerts by contact."""
    override_settings(allow_private_webhooks=True, public_url="https://screener.example.org")
    add_contact(db, "admin", "On call", f"json://{receiver.host}/first", second=False)
    add_contact(db, "admin", "Team lead", f"json://{receiver.host}/second", second=True)

    def run_task(**duration):
        db.commit()
        advance_clock(**duration)
        receiver.requests.clear()
        send_urgent_case_alerts()
        return {request.path.strip("/"): json.loads(request.body) for request in receiver.requests}

    return run_task


def test_alert_has_counts_and_a_link_but_no_text(db, send_alerts):
    make_case_as(db, "stated", "private words")
    make_case_as(db, "threat")
    make_case_as(db, "threat", other_flags=["suicide"])
    alert = send_alerts(minutes=2)["first"]
    assert alert["title"] == "3 urgent cases are waiting"
    assert alert["message"].splitlines() == [
        "No moderator has claimed: 2 suicide risks, 2 threats. The longest wait is 2 min.",
        "https://screener.example.org/queue?lane=urgent",
    ]


def test_threat_alert_does_not_mention_suicide(db, send_alerts):
    make_case_as(db, "threat")
    assert send_alerts()["first"]["message"].startswith("No moderator has claimed: 1 threat.")


def test_alert_repeats_then_reaches_the_second_contact_until_claimed(db, moderator, send_alerts):
    case_id = make_case_as(db, "stated")
    for minutes, expected in [(0, {"first"}), (4, set()), (1, {"first"}), (10, {"first", "second"})]:
        assert set(send_alerts(minutes=minutes)) == expected
    assert send_alerts(minutes=4) == {}
    claim_case(db, moderator, case_id)
    assert send_alerts(minutes=2) == {}


def test_new_cases_join_the_next_reminder(db, send_alerts):
    alert_count = 0
    for _ in range(8):
        make_case_as(db, "stated")
        alert_count += len(send_alerts(seconds=30))
    assert alert_count == 1


def test_new_case_after_an_empty_lane_does_not_wait_for_the_reminder(db, moderator, send_alerts):
    for _ in range(2):
        case_id = make_case_as(db, "stated")
        assert set(send_alerts(minutes=1)) == {"first"}
        record_decision(db, moderator, case_id, CONFIRM)


@pytest.mark.parametrize("is_upgrade", [False, True])
def test_imminent_case_is_named_and_alerted_at_once(db, send_alerts, is_upgrade):
    case_id = make_case_as(db, "stated")
    send_alerts()
    screen_as(db, case_id if is_upgrade else make_case_as(db, "clear"), "imminent")
    alert = send_alerts(seconds=5)["first"]
    assert alert["title"].startswith("Imminent risk: ")
    assert "1 imminent suicide risk" in alert["message"]
    assert send_alerts(minutes=2) == {}


def test_further_imminent_cases_are_alerted_once_a_minute(db, send_alerts):
    make_case_as(db, "imminent")
    send_alerts()
    make_case_as(db, "imminent")
    assert send_alerts(seconds=5) == {}
    assert "2 imminent suicide risks" in send_alerts(minutes=1)["first"]["message"]


def test_possible_risk_alerts_after_missing_its_target(db, send_alerts):
    make_case_as(db, "possible")
    make_case_as(db, "possible", created_at=get_time_days_ago(8))
    make_case_as(db, "anxiety")
    assert send_alerts(minutes=59) == {}
    alerts = send_alerts(minutes=2)
    assert set(alerts) == {"first"}
    assert alerts["first"]["title"] == "1 possible suicide risk has missed the time target"
    assert alerts["first"]["message"].endswith("/queue?lane=review&flag=suicide")
    assert send_alerts(minutes=2) == {}
    assert set(send_alerts(minutes=13)) == {"first", "second"}


def test_overdue_possible_risk_does_not_delay_an_urgent_alert(db, send_alerts, advance_clock):
    make_case_as(db, "possible")
    send_alerts(minutes=61)
    advance_clock(minutes=1)
    make_case_as(db, "stated")
    assert send_alerts()["first"]["title"] == "1 urgent case is waiting"


def test_failed_alert_is_retried_after_a_minute(db, send_alerts, receiver):
    make_case_as(db, "imminent")
    receiver.status = 500
    assert set(send_alerts()) == {"first"}
    assert send_alerts(seconds=5) == {}
    assert set(send_alerts(minutes=1)) == {"first"}


def test_alerts_resume_after_a_fast_clock_is_corrected(db, send_alerts, advance_clock):
    advance_clock(days=1)
    case_id = make_case_as(db, "imminent")
    send_alerts()
    assert set(send_alerts(days=-1)) == {"first"}
    assert find_case(db, case_id).opened_at <= advance_clock()
    assert send_alerts(minutes=2) == {}
    assert set(send_alerts(minutes=14)) == {"first", "second"}
