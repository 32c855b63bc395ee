"""Sends alarms to the alert contacts. Web processes do this, because the fault may be that no worker is running."""

import logging
from datetime import datetime
from threading import Event

from sqlalchemy import delete
from sqlalchemy.orm import Session

from app.core.clock import get_utc_now
from app.core.db import begin_transaction, build_insert
from app.core.leases import MAX_CLOCK_SKEW
from app.notifications.contacts import list_contacts, send_notification
from app.operations.alarms import Alarm, list_active_alarms
from app.operations.models import SentAlarm

log = logging.getLogger(__name__)

_CHECK_INTERVAL_SECONDS = 30


def watch_alarms(server_started_at: datetime, stop_event: Event) -> None:
    while not stop_event.wait(_CHECK_INTERVAL_SECONDS):
        try:
            send_alarms(server_started_at)
        except Exception:
            log.exception("Could not check for alarms.")


def send_alarms(server_started_at: datetime | None = None) -> None:
    """Send each active alarm that is new, or whose repeat interval has passed."""
    with begin_transaction() as db:
        contacts = list_contacts(db)
        if not contacts:
            return
        alarms = list_active_alarms(db, server_started_at)
        db.execute(delete(SentAlarm).where(SentAlarm.key.not_in([alarm.key for alarm in alarms])))
        due_alarms = [alarm for alarm in alarms if _mark_sent_if_due(db, alarm)]
    for alarm in due_alarms:
        results = [send_notification(contact, alarm.title, alarm.advice, alarm.path) for contact in contacts]
        if not any(results):
            with begin_transaction() as db:
                db.execute(delete(SentAlarm).filter_by(key=alarm.key))  # The next check then sends it again.


def _mark_sent_if_due(db: Session, alarm: Alarm) -> bool:
    now = get_utc_now()
    is_alarm_due = ~SentAlarm.sent_at.between(now - alarm.repeat_interval, now + MAX_CLOCK_SKEW)
    insert = build_insert(SentAlarm).values(key=alarm.key, sent_at=now)
    upsert = insert.on_conflict_do_update(index_elements=["key"], set_={"sent_at": now}, where=is_alarm_due)
    return db.scalar(upsert.returning(SentAlarm.key)) is not None
