"""Adds, updates, removes and replays webhooks."""

import base64
import secrets
from collections.abc import Sequence
from typing import Any

import httpx2
from sqlalchemy import update
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.clock import get_utc_now
from app.core.errors import AppError
from app.core.jobs import JobType, enqueue_on_commit
from app.notifications.enums import DeliveryState, WebhookTopic
from app.notifications.models import Delivery, Webhook
from app.notifications.queries import UNDELIVERED_STATES, get_webhook, list_webhooks
from app.notifications.url_validation import parse_webhook_url, resolve_allowed_addresses

MAX_WEBHOOKS = 20


def get_webhook_host(webhook: Webhook) -> str:
    """Return the name of `webhook` for lists and the audit log. The rest of its URL often contains a token."""
    return httpx2.URL(webhook.url).netloc.decode()


def add_webhook(db: Session, actor_name: str, url: str, topics: Sequence[WebhookTopic], with_text: bool) -> Webhook:
    parsed_url = parse_webhook_url(url)
    resolve_allowed_addresses(parsed_url.raw_host.decode())
    if len(list_webhooks(db)) >= MAX_WEBHOOKS:
        raise AppError(f"There can be at most {MAX_WEBHOOKS} webhooks.")
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhook = Webhook(url=str(parsed_url), secret=secret, topics=_validate_topics(topics), with_text=with_text)
    db.add(webhook)
    db.flush()
    _record_webhook_change(db, actor_name, "add", webhook)
    return webhook


def update_webhook(
    db: Session, actor_name: str, webhook_id: int, topics: Sequence[WebhookTopic], with_text: bool
) -> None:
    webhook = get_webhook(db, webhook_id)
    webhook.topics, webhook.with_text = _validate_topics(topics), with_text
    _record_webhook_change(db, actor_name, "change", webhook)


def remove_webhook(db: Session, actor_name: str, webhook_id: int) -> None:
    webhook = get_webhook(db, webhook_id)
    db.delete(webhook)
    _record_webhook_change(db, actor_name, "remove", webhook)


def replay_deliveries(db: Session, actor_name: str, webhook_id: int, delivery_id: int | None) -> int:
    """Requeue `delivery_id` or, if it is None, every undelivered event, with the same message id. Return the count."""
    webhook = get_webhook(db, webhook_id)
    statement = (
        update(Delivery)
        .filter_by(webhook_id=webhook_id)
        .where(Delivery.id == delivery_id if delivery_id else Delivery.state.in_(UNDELIVERED_STATES))
        .values(state=DeliveryState.PENDING, attempts=0, due_at=get_utc_now())
    )
    delivery_count = db.connection().execute(statement).rowcount
    _record_webhook_change(db, actor_name, "replay", webhook, deliveries=delivery_count)
    enqueue_on_commit(db, JobType.DELIVER)
    return delivery_count


def _validate_topics(topics: Sequence[WebhookTopic]) -> list[str]:
    if not topics:
        raise AppError("Choose at least one event to send.")
    return [topic.value for topic in WebhookTopic if topic in topics]


def _record_webhook_change(db: Session, actor_name: str, action: str, webhook: Webhook, **details: Any) -> None:
    details |= {
        "section": "webhooks",
        "host": get_webhook_host(webhook),
        "events": webhook.topics,
        "with_text": webhook.with_text,
    }
    record_event(db, AuditEvent.SETTINGS, actor_name, action=action, details=details)
