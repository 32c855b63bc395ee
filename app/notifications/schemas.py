"""Settings and input types of the notifications package."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar

from pydantic import Field

from app.policy.schemas import PolicySection


class AlertSettings(PolicySection):
    key: ClassVar[str] = "alerts"

    repeat_minutes: int = Field(5, ge=1, le=1440)
    second_contact_minutes: int = Field(15, ge=1, le=1440)


@dataclass(frozen=True, slots=True)
class UnclaimedUrgentCases:
    """A summary of the live urgent cases that no user has claimed."""

    count: int
    oldest: datetime  # When the first was opened.
    newest: datetime  # When the last was opened.
    # A case can be in several of these counts. `suicide_count` includes `imminent_count`.
    suicide_count: int = 0
    threat_count: int = 0
    imminent_count: int = 0
    newest_imminent: datetime | None = None  # When the last imminent case was opened or upgraded.


@dataclass(frozen=True, slots=True)
class OverduePossibleRisks:
    """A summary of the unclaimed possible suicide risks that have waited longer than `target`."""

    count: int
    oldest: datetime  # When the first was opened.
    target: timedelta

    @property
    def late_since(self) -> datetime:
        return self.oldest + self.target


@dataclass(frozen=True, slots=True)
class WebhookEvent:
    case_id: int
    data: Mapping[str, Any]  # Ids and flags only: no post text, author or note.
    text: str | None = None
