"""Tables of the notifications package."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, false
from sqlalchemy.orm import Mapped, mapped_column

from app.core.clock import get_utc_now
from app.core.column_types import Base
from app.notifications.enums import DeliveryState


class Webhook(Base):
    __tablename__ = "webhooks"

    id: Mapped[int] = mapped_column(primary_key=True)
    url: Mapped[str]
    secret: Mapped[str]
    topics: Mapped[list[Any]]
    with_text: Mapped[bool]
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    # One worker at a time sends to a receiver. The lease also pauses deliveries while the receiver is unavailable.
    leased_until: Mapped[datetime] = mapped_column("busy_until", default=get_utc_now)


class Delivery(Base):
    """One event for one webhook. Pending rows are the outbox, and the others are the delivery log."""

    __tablename__ = "deliveries"
    __table_args__ = (
        Index("ix_deliveries_due", "webhook_id", "state", "due_at"),
        Index("ix_deliveries_log", "webhook_id", "id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    webhook_id: Mapped[int] = mapped_column(ForeignKey("webhooks.id", ondelete="CASCADE"))
    post_id: Mapped[int | None] = mapped_column(ForeignKey("posts.id", ondelete="CASCADE"), index=True)
    message_id: Mapped[str]
    topic: Mapped[str]
    data: Mapped[dict[str, Any]]
    text: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now, index=True)
    state: Mapped[str] = mapped_column(default=DeliveryState.PENDING)
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    result: Mapped[str | None]


class Contact(Base):
    """A recipient of alerts. `url` is an Apprise URL."""

    __tablename__ = "contacts"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    url: Mapped[str]
    second: Mapped[bool]
    # Whether the private-address rule applies. It does not for contacts that were stored by version 0.1.0.
    is_address_checked: Mapped[bool] = mapped_column(server_default=false())
    tried_at: Mapped[datetime | None]
    failed: Mapped[bool] = mapped_column(default=False)
    # UnclaimedUrgentCases.newest and .newest_imminent, as of the last delivered alert that had them.
    last_notified_case_at: Mapped[datetime | None] = mapped_column("told_through")
    last_notified_imminent_at: Mapped[datetime | None]
