"""Input and result types of the review.decisions package."""

from dataclasses import dataclass
from typing import Literal

from app.classifier.labels import NONE
from app.core.errors import AppError
from app.policy.categories import validate_flag
from app.review.enums import DecisionAction
from app.review.follow_ups.protocols import FOLLOW_UP_FLAGS

UndoKind = Literal["decision", "bulk_decision", "escalation"]


@dataclass(frozen=True, slots=True)
class DecisionInput:
    """A requested decision. `label` is required to re-categorize, and to confirm a case that has no flag."""

    action: DecisionAction
    label: str | None = None
    note: str | None = None

    def resolve_action(self, flag: str | None) -> tuple[DecisionAction, str]:
        """Return the action and label to store for a case with `flag`. Statistics need the two to be consistent."""
        is_confirmation = self.action == DecisionAction.CONFIRM
        if self.action == DecisionAction.DISMISS or (not is_confirmation and self.label == NONE):
            return DecisionAction.DISMISS, NONE
        label = self.label or (flag if is_confirmation else None)
        if label is None:
            raise AppError(
                "This case has no flag to confirm. Choose a label." if is_confirmation else "Choose a label."
            )
        if is_confirmation and flag not in (None, label):
            raise AppError(f"This case is flagged {flag}. To give it another label, re-categorize it.")
        return DecisionAction.CONFIRM if label == flag else self.action, validate_flag(label)


@dataclass(frozen=True, slots=True)
class MatchingCaseCounts:
    decidable_count: int  # Excludes `live_priority_count`.
    live_priority_count: int  # Live cases that are urgent or a possible suicide risk. A bulk decision skips them.
    backlog_priority_count: int  # The same in the backlog. They are part of `decidable_count`.


@dataclass(frozen=True, slots=True)
class BulkResult:
    decided_count: int
    skipped_count: int


@dataclass(frozen=True, slots=True)
class UndoTarget:
    """The action that Undo reverts."""

    kind: UndoKind
    case_count: int = 1
    case_id: int | None = None  # None for a bulk decision.
    decision_id: int | None = None  # None for an escalation.
    bulk_id: str | None = None
    action: str | None = None  # Set for a single decision only, as is `label`.
    label: str | None = None

    @property
    def has_follow_up(self) -> bool:
        return self.label in FOLLOW_UP_FLAGS


@dataclass(frozen=True, slots=True)
class UndoResult:
    kind: UndoKind
    reopened_count: int
    case_id: int | None  # None for a bulk decision.
