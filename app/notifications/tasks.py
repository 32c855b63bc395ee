"""Delivers the webhook outbox: at least once, with backoff."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, or_, select, update

from app.core.clock import get_utc_now
from app.core.db import begin_transaction
from app.core.leases import LeaseManager, build_due_filter
from app.notifications.enums import DeliveryState
from app.notifications.models import Delivery, Webhook
from app.notifications.outbox import generate_message_id
from app.notifications.queries import get_webhook
from app.notifications.webhook_client import WEBHOOK_TIMEOUT_SECONDS, DeliveryResult, send_webhook

# The delays between attempts, which total about two days.
RETRY_DELAYS = [timedelta(seconds=seconds) for seconds in (5, 30, 120, 600, 1800, 7200, 18_000, 50_400, 86_400)]
DELIVERY_RETENTION = timedelta(days=30)
_TIME_SLICE_SECONDS = 2
_UNAVAILABLE_RECEIVER_PAUSE = timedelta(seconds=30)
_DELETE_BATCH_SIZE = 2000
_WEBHOOK_LEASES = LeaseManager(
    Webhook.id,
    Webhook.leased_until,
    duration=timedelta(seconds=_TIME_SLICE_SECONDS + WEBHOOK_TIMEOUT_SECONDS + 30),
    max_retry_delay=_UNAVAILABLE_RECEIVER_PAUSE,
)


def deliver_due_webhooks(timeout_seconds: float = WEBHOOK_TIMEOUT_SECONDS) -> bool:
    """Send due deliveries for one time slice, in one thread for each webhook. Return whether there was any work."""
    with begin_transaction() as db:
        has_due_delivery = exists().where(Delivery.webhook_id == Webhook.id, _build_due_filter())
        webhook_ids = db.scalars(
            select(Webhook.id).where(_WEBHOOK_LEASES.build_available_filter(), has_due_delivery)
        ).all()
    if not webhook_ids:
        return False
    with ThreadPoolExecutor(len(webhook_ids)) as pool:
        return any(list(pool.map(lambda webhook_id: _deliver_to_webhook(webhook_id, timeout_seconds), webhook_ids)))


def send_test_webhook(webhook_id: int) -> DeliveryResult:
    """Send a test event once, without retries."""
    with begin_transaction() as db:
        webhook = get_webhook(db, webhook_id)
        # The state is not PENDING, so that no worker sends it too.
        delivery = Delivery(
            webhook_id=webhook_id, message_id=generate_message_id(), topic="test", data={}, state=DeliveryState.FAILED
        )
        db.add(delivery)
    return _send_delivery(webhook, delivery, WEBHOOK_TIMEOUT_SECONDS)


def delete_old_deliveries() -> None:
    expired_ids = (
        select(Delivery.id)
        .where(Delivery.created_at < get_utc_now() - DELIVERY_RETENTION, Delivery.state != DeliveryState.PENDING)
        .limit(_DELETE_BATCH_SIZE)
    )
    while True:
        with begin_transaction() as db:
            if not db.connection().execute(delete(Delivery).where(Delivery.id.in_(expired_ids))).rowcount:
                return


def _build_due_filter() -> ColumnElement[bool]:
    """Match due deliveries. How far ahead `due_at` can legitimately be depends on the number of attempts."""
    is_due_by_attempts = (
        (Delivery.attempts == attempts) & build_due_filter(Delivery.due_at, max_delay)
        for attempts, max_delay in enumerate([timedelta(), *RETRY_DELAYS])
    )
    return (Delivery.state == DeliveryState.PENDING) & or_(*is_due_by_attempts)


def _deliver_to_webhook(webhook_id: int, timeout_seconds: float) -> bool:
    """Lease the webhook and send its due deliveries. Return False if another worker holds the lease."""
    with begin_transaction() as db:
        lease = _WEBHOOK_LEASES.acquire(db, [webhook_id])
    if lease is None:
        return False
    pause, deadline = timedelta(), time.monotonic() + _TIME_SLICE_SECONDS
    while time.monotonic() < deadline and (result := _send_next_delivery(webhook_id, timeout_seconds)):
        if result.is_receiver_unavailable:
            pause = _UNAVAILABLE_RECEIVER_PAUSE
            break
    with begin_transaction() as db:
        lease.release(db, retry_delay=pause)
    return True


def _send_next_delivery(webhook_id: int, timeout_seconds: float) -> DeliveryResult | None:
    with begin_transaction() as db:
        statement = select(Webhook, Delivery).join(Delivery).where(Webhook.id == webhook_id, _build_due_filter())
        row = db.execute(statement.order_by(Delivery.due_at).limit(1)).first()
    return _send_delivery(row.Webhook, row.Delivery, timeout_seconds) if row else None


def _send_delivery(webhook: Webhook, delivery: Delivery, timeout_seconds: float) -> DeliveryResult:
    """Send `delivery` and store the result. A pending delivery that fails is scheduled for its next retry."""
    result = send_webhook(webhook, delivery, timeout_seconds)
    statement = update(Delivery).filter_by(id=delivery.id).values(attempts=delivery.attempts + 1, result=result.message)
    if result.is_delivered:
        statement = statement.values(state=DeliveryState.DELIVERED)
    elif delivery.state == DeliveryState.PENDING and delivery.attempts < len(RETRY_DELAYS):
        statement = statement.values(due_at=get_utc_now() + RETRY_DELAYS[delivery.attempts])
    else:
        statement = statement.values(state=DeliveryState.FAILED)
    with begin_transaction() as db:
        db.execute(statement)
    return result
