"""Derives what became of each decision from the log entries of its case. The report and the export both use this."""

from collections.abc import Iterable
from dataclasses import dataclass

from app.audit.chain import AuditEntry
from app.audit.enums import AuditEvent, DecisionStatus

REOPEN_ACTION = "reopen"  # The action of an undo entry by which an admin reopens anyone's decision.


@dataclass(slots=True)
class DecisionRecord:
    entry: AuditEntry
    status: DecisionStatus = DecisionStatus.CURRENT
    overturns: DecisionRecord | None = None  # The earlier decision, with another label, that this one replaced.

    @property
    def is_standing(self) -> bool:
        return self.status in (DecisionStatus.CURRENT, DecisionStatus.SUPERSEDED)


def replay_decisions(case_entries: Iterable[AuditEntry]) -> list[DecisionRecord]:
    """Return one record for each decision among `case_entries`, which are one case's entries, oldest first."""
    records: list[DecisionRecord] = []
    for entry in case_entries:
        is_decided = bool(records) and records[-1].status == DecisionStatus.CURRENT
        if entry.event == AuditEvent.UNDO and is_decided:
            records[-1].status = DecisionStatus.REOPENED if entry.action == REOPEN_ACTION else DecisionStatus.UNDONE
        elif entry.event == AuditEvent.DECISION:
            if is_decided:
                records[-1].status = DecisionStatus.SUPERSEDED
            replaced = _find_replaced_decision(records, entry.account)
            is_different = replaced and replaced.entry.details.get("label") != entry.details.get("label")
            records.append(DecisionRecord(entry, overturns=replaced if is_different else None))
    return records


def _find_replaced_decision(records: list[DecisionRecord], account: str) -> DecisionRecord | None:
    """Return the last reopened decision or, failing that, the last one that someone other than `account` undid.

    Correcting one's own decision with Undo replaces nothing. The search stops at a decision that still stands.
    """
    undone_by_other = None
    for record in reversed(records):
        if record.status == DecisionStatus.REOPENED:
            return record
        if record.is_standing:
            break
        if undone_by_other is None and record.entry.account != account:
            undone_by_other = record
    return undone_by_other
