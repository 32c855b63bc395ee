"""Webhook events about cases. The outbox includes the post's text only for a webhook that is configured for it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.notifications.enums import WebhookTopic
from app.notifications.outbox import enqueue_webhook_events
from app.notifications.schemas import WebhookEvent
from app.posts.models import Post
from app.review.models import Case


def enqueue_case_events(db: Session, topic: WebhookTopic, events: Sequence[tuple[Case, dict[str, Any]]]) -> None:
    """Enqueue one event for each pair of a case and the fields that are specific to `topic`."""
    if not events:
        return
    statement = select(Post.id, Post.external_id, Post.text).where(Post.id.in_([case.id for case, _ in events]))
    posts = {post.id: post for post in db.execute(statement)}
    webhook_events = []
    for case, topic_fields in events:
        case_fields = {
            "source": case.source,
            "id": posts[case.id].external_id,
            "lane": case.lane,
            "flag": case.flag,
            "other_flags": list(case.other_flags),
            "imminent": case.is_imminent,
        }
        webhook_events.append(WebhookEvent(case.id, case_fields | topic_fields, text=posts[case.id].text))
    enqueue_webhook_events(db, topic, webhook_events)
