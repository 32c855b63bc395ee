"""Read queries of the notifications package."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.errors import NotFoundError
from app.notifications.enums import DeliveryState
from app.notifications.models import Delivery, Webhook

DELIVERY_PAGE_SIZE = 50
UNDELIVERED_STATES = (DeliveryState.PENDING, DeliveryState.FAILED)


def list_webhooks(db: Session) -> Sequence[Webhook]:
    return db.scalars(select(Webhook).order_by(Webhook.id)).all()


def get_webhook(db: Session, webhook_id: int) -> Webhook:
    webhook = db.get(Webhook, webhook_id)
    if webhook is None:
        raise NotFoundError(f"Webhook {webhook_id} does not exist.")
    return webhook


def count_undelivered(db: Session, webhook_id: int) -> dict[str, int]:
    """Return the number of deliveries in each of UNDELIVERED_STATES."""
    statement = select(Delivery.state, func.count()).filter_by(webhook_id=webhook_id).group_by(Delivery.state)
    counts = dict(db.execute(statement.where(Delivery.state.in_(UNDELIVERED_STATES))).all())
    return {state: counts.get(state, 0) for state in UNDELIVERED_STATES}


def list_deliveries(db: Session, webhook_id: int, before_id: int | None) -> Sequence[Delivery]:
    """Return one page of deliveries, newest first."""
    statement = select(Delivery).filter_by(webhook_id=webhook_id).order_by(Delivery.id.desc()).limit(DELIVERY_PAGE_SIZE)
    return db.scalars(statement.where(Delivery.id < before_id) if before_id else statement).all()
