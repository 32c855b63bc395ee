"""Increments the report's counters for each new audit entry."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy.orm import Session

from app.audit.chain import AuditEntry
from app.audit.decision_history import REOPEN_ACTION, DecisionRecord, replay_decisions
from app.audit.enums import AuditEvent, DecisionStatus
from app.audit.queries import list_case_entries
from app.rollups.service import DURATION_BUCKETS, increment_counters

_ESCALATION_UNDONE_ACTION = "escalation_undone"
_ESCALATION_ENDING_ACTIONS = ("handed_back", _ESCALATION_UNDONE_ACTION)


def increment_entry_counters(db: Session, entries: Sequence[AuditEntry]) -> None:
    """`entries` must already be stored. An undo subtracts from the day and flag of what it takes back."""
    for entry in entries:
        increment_counters(db, datetime.fromisoformat(entry.time), None, {f"event:{entry.event}": 1})
        if entry.event == AuditEvent.DECISION:
            earlier_entries = [] if entry.details.get("case_round", 1) == 1 else _list_earlier_entries(db, entry)
            _count_decision(db, replay_decisions([*earlier_entries, entry])[-1], 1)
        elif entry.event == AuditEvent.UNDO:
            _count_measures(db, entry, ["reopened" if entry.action == REOPEN_ACTION else "undone"])
            records = replay_decisions(_list_earlier_entries(db, entry))
            if records and records[-1].status == DecisionStatus.CURRENT:
                _count_decision(db, records[-1], -1)
        elif entry.event == AuditEvent.FOLLOW_UP:
            _count_measures(db, entry, _build_duration_measures(entry, "seconds_to_follow_up"))
        elif _is_escalation(entry):
            _count_measures(db, entry, ["escalated"])
        elif entry.event == AuditEvent.ESCALATION and entry.action == _ESCALATION_UNDONE_ACTION:
            for escalation in list(filter(_is_escalation, _list_earlier_entries(db, entry)))[-1:]:
                _count_measures(db, escalation, ["escalated"], -1)


def _is_escalation(entry: AuditEntry) -> bool:
    """A second review that disagrees escalates its case too."""
    if entry.event == AuditEvent.SECOND_REVIEW:
        return entry.details.get("agrees") is False
    return entry.event == AuditEvent.ESCALATION and entry.action not in _ESCALATION_ENDING_ACTIONS


def _count_decision(db: Session, record: DecisionRecord, amount: int) -> None:
    entry = record.entry
    measures = [f"decided:{entry.action}", *_build_duration_measures(entry, "seconds_waited", "seconds_to_decide")]
    _count_measures(db, entry, [*measures, "overturned"] if record.overturns else measures, amount)


def _count_measures(db: Session, entry: AuditEntry, measures: Iterable[str], amount: int = 1) -> None:
    increment_counters(db, datetime.fromisoformat(entry.time), entry.flag, dict.fromkeys(measures, amount))


def _build_duration_measures(entry: AuditEntry, *names: str) -> list[str]:
    details = entry.details
    return [f"{name}:{bisect_left(DURATION_BUCKETS, details[name])}" for name in names if details.get(name) is not None]


def _list_earlier_entries(db: Session, entry: AuditEntry) -> list[AuditEntry]:
    case_entries = list_case_entries(db, [entry.case_id]) if entry.case_id else []
    return [other for other in case_entries if other.entry < entry.entry]
