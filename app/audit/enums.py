"""Audit event types and export formats."""

from enum import StrEnum, auto


class AuditEvent(StrEnum):
    DECISION = auto()
    UNDO = auto()
    SECOND_REVIEW = auto()
    ESCALATION = auto()
    FOLLOW_UP = auto()
    NOTE = auto()
    MANUAL_FLAG = "flag_by_hand"
    HOLD = auto()
    IMPORT = auto()
    BATCH_CANCELLED = auto()
    BATCH_DELETED = auto()
    EXPORT = auto()
    ERASURE = auto()
    RETENTION = auto()
    SIGN_IN = auto()
    SIGN_OUT = auto()
    CASE_VIEW = auto()
    AUTHOR_VIEW = auto()
    SEARCH = auto()
    SETTINGS = auto()
    MODEL = auto()
    ACCOUNT = auto()
    TOKEN = auto()


# Exports name the account as `moderator` on these.
MODERATION_EVENTS = frozenset(
    {AuditEvent.DECISION, AuditEvent.UNDO, AuditEvent.SECOND_REVIEW, AuditEvent.ESCALATION, AuditEvent.FOLLOW_UP}
    | {AuditEvent.NOTE, AuditEvent.MANUAL_FLAG, AuditEvent.HOLD}
)
# Verification accepts missing erasable values only if one of these events lists them.
REMOVAL_EVENTS = frozenset(
    {AuditEvent.ERASURE, AuditEvent.RETENTION, AuditEvent.BATCH_DELETED, AuditEvent.BATCH_CANCELLED}
)

# Actions on cases. They are valid filters even before the log has one.
CASE_ACTIONS = ("confirm", "dismiss", "recategorize", "undo", "reopen", "waived", "escalated", "handed_back")

_TITLES: dict[str, str] = {
    AuditEvent.FOLLOW_UP: "Follow-up",
    AuditEvent.MANUAL_FLAG: "Flagged by hand",
    AuditEvent.SIGN_IN: "Sign-in",
    AuditEvent.SIGN_OUT: "Sign-out",
    "recategorize": "Re-categorize",
    "seconds_waited": "Time to decision",
    "seconds_to_decide": "Time on the case",
    "seconds_to_follow_up": "Time to follow-up",
    "case_round": "Round",
    "bulk": "Bulk action",
}


def get_display_name(name: str) -> str:
    """Return the title of an event, an action or a key of an entry's details."""
    return _TITLES.get(name) or name.replace("_", " ").capitalize()


class DecisionStatus(StrEnum):
    CURRENT = auto()
    UNDONE = auto()  # By its moderator.
    REOPENED = auto()  # By an admin.
    SUPERSEDED = auto()  # A new report reopened the case, and it was decided again.


class LogExportFormat(StrEnum):
    CSV = auto()
    JSONL = auto()
