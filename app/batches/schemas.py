"""A batch's progress and results, as its pages and the API show them."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from app.batches.enums import BatchState
from app.batches.models import Batch
from app.core.clock import get_utc_now

PublicBatchState = Literal["reading", "screening", "done", "failed"]


@dataclass(slots=True)
class BatchProgress:
    batch: Batch
    unscreened_count: int
    # Of the screened posts that are stored now, by their effective lane and flag.
    lane_counts: Counter[str] = field(default_factory=Counter)
    flag_counts: Counter[str] = field(default_factory=Counter)
    imminent_count: int = 0

    @property
    def stored_count(self) -> int:
        return self.batch.stored - self.batch.removed

    @property
    def screened_count(self) -> int:
        return max(self.stored_count - self.unscreened_count, 0)

    @property
    def stage(self) -> str:
        """The batch's state, with READ divided into "screening" and "done"."""
        if self.batch.state == BatchState.READ:
            return "screening" if self.unscreened_count else "done"
        return self.batch.state

    @property
    def public_state(self) -> PublicBatchState:
        match self.stage:
            case "draft" | "reading":
                return "reading"
            case "screening":
                return "screening"
            case "done":
                return "done"
        return "failed"

    @property
    def can_cancel(self) -> bool:
        return self.stage in ("reading", "screening") or (self.stage == "failed" and self.unscreened_count > 0)

    @property
    def is_in_progress(self) -> bool:
        return self.can_cancel or self.batch.stopped_by is not None

    @property
    def fraction_done(self) -> float:
        fraction_read = min(1, self.batch.bytes_read / max(self.batch.size, 1)) if self.stage == "reading" else 1
        return fraction_read * (self.screened_count / self.stored_count if self.stored_count else 1)

    @property
    def remaining_time(self) -> timedelta | None:
        if not (self.batch.started_at and self.screened_count and self.fraction_done):
            return None
        return (get_utc_now() - self.batch.started_at) * (1 / self.fraction_done - 1)
