"""The webhook outbox. An event is written in the transaction that causes it."""

from collections.abc import Sequence
from uuid import uuid4

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from app.core.jobs import JobType, enqueue_on_commit
from app.core.urls import build_public_url
from app.notifications.enums import WebhookTopic
from app.notifications.models import Delivery, Webhook
from app.notifications.schemas import WebhookEvent


def generate_message_id() -> str:
    return f"msg_{uuid4().hex}"


def enqueue_webhook_events(db: Session, topic: WebhookTopic, events: Sequence[WebhookEvent]) -> None:
    if not events:
        return
    # The lock prevents the deletion of a webhook between this read and the insert.
    webhooks = db.scalars(select(Webhook).with_for_update(read=True, key_share=True))
    rows = [
        {
            "webhook_id": webhook.id,
            "post_id": event.case_id,
            "message_id": generate_message_id(),
            "topic": topic,
            "data": {"case": event.case_id, **event.data, "link": build_public_url(f"/cases/{event.case_id}")},
            "text": event.text if webhook.with_text else None,
        }
        for webhook in webhooks
        if topic in webhook.topics
        for event in events
    ]
    if rows:
        db.execute(insert(Delivery), rows)
        enqueue_on_commit(db, JobType.DELIVER)
