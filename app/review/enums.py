"""Enums shared by the review packages."""

from enum import StrEnum, auto


class CaseStatus(StrEnum):
    """A case is open or decided. A post with no case is received or cleared."""

    RECEIVED = auto()
    OPEN = auto()
    DECIDED = auto()
    CLEARED = auto()


class CaseReason(StrEnum):
    """The reason that a post has a case."""

    MODEL = auto()
    REPORTED = auto()
    WATCH_TERM = auto()
    SAMPLE = auto()
    MANUAL = "by_hand"


class RiskSeverity(StrEnum):
    """The tiers of suicide risk, most severe first."""

    IMMINENT = auto()
    STATED_RISK = auto()
    POSSIBLE_RISK = auto()


class DecisionAction(StrEnum):
    CONFIRM = auto()
    DISMISS = auto()
    RECATEGORIZE = auto()


UNDO_ACTION = "undo"  # The `action` of a row in `decisions` that reverts another.


class FollowUpOutcome(StrEnum):
    """The result of an attempt to follow up."""

    CONTACTED = auto()
    REFERRED = auto()
    EMERGENCY_SERVICES = auto()
    NOTHING_NEEDED = auto()
    NO_REPLY = auto()  # The follow-up stays open.


class NoteKind(StrEnum):
    NOTE = auto()
    FLAGGED = auto()
    ESCALATED = auto()
    ESCALATION_CANCELLED = "handed_back"
    HELD = auto()
    HOLD_LIFTED = auto()
    ESCALATION_UNDONE = auto()
    FOLLOW_UP_ASSIGNED = auto()
    FOLLOW_UP_NO_REPLY = auto()
    FOLLOW_UP_CANCELLED = auto()
    SECOND_REVIEW_WAIVED = auto()
