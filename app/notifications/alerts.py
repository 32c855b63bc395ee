"""Alerts the contacts to cases that wait unclaimed. An alert has counts and a link, never post text or an author."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import update

from app.core.clock import get_utc_now
from app.core.db import begin_transaction
from app.core.durations import format_duration
from app.core.leases import MAX_CLOCK_SKEW, is_due
from app.notifications.contacts import URGENT_QUEUE_PATH, list_contacts, send_notification
from app.notifications.models import Contact
from app.notifications.schemas import AlertSettings, OverduePossibleRisks, UnclaimedUrgentCases
from app.policy.service import load_policy

MIN_ALERT_INTERVAL = timedelta(minutes=1)


class _Alert(NamedTuple):
    title: str
    body: str
    path: str


def send_due_alerts(urgent: UnclaimedUrgentCases | None, overdue: OverduePossibleRisks | None = None) -> None:
    """Send one alert about `urgent` and `overdue` to each contact that is due for one."""
    start_times = [time for time in (urgent and urgent.oldest, overdue and overdue.late_since) if time]
    if not start_times:
        return
    with begin_transaction() as db:
        settings, contacts = load_policy(db, AlertSettings), list_contacts(db)
    if not _has_elapsed(timedelta(minutes=settings.second_contact_minutes), since=min(start_times)):
        contacts = [contact for contact in contacts if not contact.second] or contacts
    if due_contacts := [contact for contact in contacts if _is_alert_due(contact, urgent, overdue, settings)]:
        alert = _build_alert(urgent, overdue)
        with ThreadPoolExecutor(len(due_contacts)) as pool:
            list(pool.map(lambda contact: _send_alert(contact, alert, urgent), due_contacts))


def _has_elapsed(duration: timedelta, since: datetime) -> bool:
    """A time in the future was stored under a wrong clock, so any duration counts as elapsed."""
    return is_due(since + duration, max_delay=duration)


def _is_unreported(case_time: datetime, last_notified_at: datetime | None) -> bool:
    return last_notified_at is None or case_time > last_notified_at or last_notified_at > get_utc_now() + MAX_CLOCK_SKEW


def _is_alert_due(
    contact: Contact, urgent: UnclaimedUrgentCases | None, overdue: OverduePossibleRisks | None, settings: AlertSettings
) -> bool:
    if contact.tried_at is None:
        return True
    last_imminent_at = contact.last_notified_imminent_at
    has_only_new_urgent_cases = urgent and _is_unreported(urgent.oldest, contact.last_notified_case_at)
    has_only_new_overdue_risks = overdue and overdue.late_since > contact.tried_at
    if contact.failed:
        interval = MIN_ALERT_INTERVAL
    elif urgent and urgent.newest_imminent and _is_unreported(urgent.newest_imminent, last_imminent_at):
        # Only another imminent case in the last minute delays this alert.
        if last_imminent_at is None or _has_elapsed(MIN_ALERT_INTERVAL, since=last_imminent_at):
            return True
        interval = MIN_ALERT_INTERVAL
    elif has_only_new_urgent_cases or has_only_new_overdue_risks:
        interval = MIN_ALERT_INTERVAL
    else:
        # A reported case still waits. Newer cases join the next reminder, so that a batch cannot flood the contact.
        interval = timedelta(minutes=settings.repeat_minutes)
    return _has_elapsed(interval, since=contact.tried_at)


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"


def _build_alert(urgent: UnclaimedUrgentCases | None, overdue: OverduePossibleRisks | None) -> _Alert:
    title, path, sentences = "", URGENT_QUEUE_PATH, []
    if urgent:
        prefix = "Imminent risk: " if urgent.imminent_count else ""
        title = f"{prefix}{_format_count(urgent.count, 'urgent case is', 'urgent cases are')} waiting"
        kinds = (
            (urgent.imminent_count, "imminent suicide risk", "imminent suicide risks"),
            (urgent.suicide_count - urgent.imminent_count, "suicide risk", "suicide risks"),
            (urgent.threat_count, "threat", "threats"),
        )
        summary = ", ".join(_format_count(*kind) for kind in kinds if kind[0] > 0)
        sentences.append(f"No moderator has claimed: {summary or _format_count(urgent.count, 'case', 'cases')}.")
        if (wait_minutes := (get_utc_now() - urgent.oldest) // timedelta(minutes=1)) > 0:
            sentences.append(f"The longest wait is {wait_minutes} min.")
    if overdue:
        subject = _format_count(overdue.count, "possible suicide risk has", "possible suicide risks have")
        sentences.append(f"{subject} waited unclaimed for over {format_duration(overdue.target)}.")
        if not urgent:
            title, path = f"{subject} missed the time target", "/queue?lane=review&flag=suicide"
    return _Alert(title, " ".join(sentences), path)


def _send_alert(contact: Contact, alert: _Alert, urgent: UnclaimedUrgentCases | None) -> None:
    now = get_utc_now()
    update_contact = update(Contact).filter_by(id=contact.id)
    with begin_transaction() as db:
        # One of several workers wins this update. If it crashes, `failed` causes a retry after MIN_ALERT_INTERVAL.
        start_attempt = update_contact.filter_by(tried_at=contact.tried_at).values(tried_at=now, failed=True)
        if not db.scalar(start_attempt.returning(Contact.id)):
            return
    if not send_notification(contact, *alert):
        return
    record_success = update_contact.values(failed=False)
    if urgent:
        record_success = record_success.values(last_notified_case_at=min(urgent.newest, now))
        if urgent.newest_imminent:
            record_success = record_success.values(last_notified_imminent_at=min(urgent.newest_imminent, now))
    with begin_transaction() as db:
        db.execute(record_success)
