"""View types of the review.follow_ups package."""

from dataclasses import dataclass

from app.core.clock import get_utc_now
from app.review.cases.list_items import CaseListItem
from app.review.models import FollowUp


@dataclass(frozen=True, slots=True)
class FollowUpView:
    follow_up: FollowUp
    owner_name: str | None
    closer_name: str | None

    @property
    def is_late(self) -> bool:
        return self.follow_up.closed_at is None and self.follow_up.due_at < get_utc_now()


@dataclass(frozen=True, slots=True)
class FollowUpList:
    items: list[tuple[FollowUpView, CaseListItem]]
    next_cursor: int | None  # The `after` of the next page.
