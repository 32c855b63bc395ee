"""Streams the team's decisions, for a refit or as a file for `screener model train`."""

from collections.abc import Iterator

import orjson

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.db import begin_transaction
from app.core.pagination import MAX_ID
from app.tuning.queries import list_training_decisions
from app.tuning.schemas import TrainingDecision


def iter_training_decisions(chunk_size: int = 500) -> Iterator[TrainingDecision]:
    """Yield decisions, newest first. A group of near-duplicates yields one decision for each label."""
    before_id, seen_keys = MAX_ID, set()
    while True:
        with begin_transaction() as db:
            decisions = list_training_decisions(db, chunk_size, before_id)
        if not decisions:
            return
        for decision in decisions:
            if (key := (decision.group_id, decision.label)) not in seen_keys:
                seen_keys.add(key)
                yield decision
        before_id = decisions[-1].decision_id


def export_training_file(actor_name: str) -> Iterator[bytes]:
    """Return JSON Lines, which keeps each text exact. The export holds post text, so it is logged before it starts."""
    details = {"format": "jsonl", "with_text": True}
    with begin_transaction() as db:
        record_event(db, AuditEvent.EXPORT, actor_name, action="training_file", details=details)
    records = (
        {"text": decision.text, "label": decision.label, "flag": decision.flag, "action": decision.action}
        for decision in iter_training_decisions()
    )
    return (orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)
