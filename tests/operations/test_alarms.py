import json
from datetime import timedelta

import pytest
from sqlalchemy import update

from app.core.clock import get_utc_now
from app.core.heartbeats import deregister_worker, record_heartbeat
from app.notifications.contacts import add_contact
from app.operations.alarms import list_active_alarms
from app.operations.tasks.alarms import send_alarms
from app.screenings.models import Tuning
from app.sources.models import LiveSource
from app.sources.service import add_source
from testkit.posts import make_post
from tests.privacy.helpers import import_csv
from tests.support.cases import make_case

NO_WORKER = "No worker is running"


@pytest.fixture
def send_and_list_titles(db, receiver, override_settings):
    """Return a function that commits, sends the due alarms, and returns all titles that the contact has received."""
    override_settings(allow_private_webhooks=True)
    add_contact(db, "admin", "Desk", f"json://{receiver.host}", second=False)

    def send_and_list():
        db.commit()
        send_alarms()
        return [json.loads(request.body)["title"] for request in receiver.requests]

    return send_and_list


def list_keys_with_running_worker(db):
    record_heartbeat(db, "version")
    return [alarm.key for alarm in list_active_alarms(db)]


def test_no_worker_alarm_is_sent_once_per_outage(db, send_and_list_titles):
    send_and_list_titles()
    assert send_and_list_titles() == [NO_WORKER]
    record_heartbeat(db, "version")
    assert send_and_list_titles() == [NO_WORKER]
    deregister_worker(db)
    assert send_and_list_titles() == [NO_WORKER] * 2


def test_no_worker_alarm_waits_for_startup_grace_period(db):
    assert list_active_alarms(db, server_started_at=get_utc_now()) == []
    assert len(list_active_alarms(db, server_started_at=get_utc_now() - timedelta(seconds=31))) == 1


def test_no_worker_alarm_is_sent_after_clock_ran_ahead(db, send_and_list_titles, advance_clock):
    advance_clock(days=1)
    assert send_and_list_titles() == [NO_WORKER]
    record_heartbeat(db, "version")
    advance_clock(days=-1)
    assert send_and_list_titles() == [NO_WORKER] * 2


def test_banner_shows_active_alarms(db, create_session_client):
    client = create_session_client("admin")
    assert NO_WORKER in client.get("/admin/alarms").text
    record_heartbeat(db, "version")
    db.commit()
    assert client.get("/admin/alarms").text.strip() == ""


def test_inactive_tuning_appears_in_banner_but_is_not_sent(db, create_session_client, send_and_list_titles):
    db.add(Tuning(base="old", number=1, thresholds={"anxiety": 0.7}, change="thresholds", changed_by="ada"))
    record_heartbeat(db, "new")
    assert send_and_list_titles() == []
    assert "The model has changed" in create_session_client("admin").get("/admin/alarms").text


def test_old_unscreened_live_post_raises_alarm(db, advance_clock):
    make_post(db)
    advance_clock(minutes=4)
    assert list_keys_with_running_worker(db) == []
    advance_clock(minutes=2)
    make_case(db)
    assert list_keys_with_running_worker(db) == ["unscreened"]


def test_unscreened_batch_post_raises_alarm_if_screening_stalls_or_after_a_day(db, advance_clock):
    import_csv("id,text\n1,A post in a large batch\n")
    advance_clock(hours=1)
    assert list_keys_with_running_worker(db) == ["unscreened"]
    make_case(db)
    assert list_keys_with_running_worker(db) == []
    advance_clock(days=1)
    make_case(db)
    assert list_keys_with_running_worker(db) == ["unscreened"]


@pytest.mark.parametrize(
    ("hours_since_event", "expected_keys"), [(None, []), (3, []), (25, ["source 1"]), (-24, ["source 1"])]
)
def test_source_alarm_depends_on_time_of_last_event(db, hours_since_event, expected_keys):
    add_source(db, "admin", "forum", "discourse")
    if hours_since_event:
        db.execute(update(LiveSource).values(last_event_at=get_utc_now() - timedelta(hours=hours_since_event)))
    assert list_keys_with_running_worker(db) == expected_keys
