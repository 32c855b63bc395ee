"""Enums of the notifications package."""

from enum import StrEnum, auto


class WebhookTopic(StrEnum):
    URGENT = "case.urgent"
    DECISION = "case.decided"
    UNDO = "case.reopened"


class DeliveryState(StrEnum):
    PENDING = auto()
    DELIVERED = auto()
    FAILED = auto()
