"""Bulk decisions and Undo. They commit after each chunk of cases, so that other writers are not blocked."""

from collections.abc import Sequence
from datetime import datetime
from itertools import batched
from uuid import uuid4

from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.review.cases.filters import CaseFilter
from app.review.claims.service import claim_case, lock_user
from app.review.decisions.bulk import list_matching_case_ids, record_bulk_decisions
from app.review.decisions.schemas import BulkResult, DecisionInput, UndoResult
from app.review.decisions.undo import (
    list_bulk_decision_ids,
    require_undo_target,
    undo_decision,
    undo_decisions,
    undo_escalation,
)

BULK_CHUNK_SIZE = 100


def decide_selected_cases(
    db: Session, actor: Actor, case_ids: Sequence[int], decision_input: DecisionInput
) -> BulkResult:
    unique_case_ids, bulk_id, decided_count = sorted(set(case_ids)), uuid4().hex, 0
    for chunk in batched(unique_case_ids, BULK_CHUNK_SIZE, strict=False):
        decided_count += record_bulk_decisions(db, actor, chunk, decision_input, bulk_id)
        db.commit()
    return BulkResult(decided_count, skipped_count=len(unique_case_ids) - decided_count)


def decide_matching_cases(
    db: Session, actor: Actor, case_filter: CaseFilter, as_of: datetime, decision_input: DecisionInput
) -> BulkResult:
    """`as_of` is the time of the preview. Cases that were opened after it are not decided."""
    return decide_selected_cases(db, actor, list_matching_case_ids(db, actor, case_filter, as_of), decision_input)


def undo_last_action(
    db: Session, actor: Actor, *, decision_id: int | None = None, escalated_case_id: int | None = None
) -> UndoResult:
    """Revert the last decision, bulk decision or escalation of `actor`. A single case is claimed for `actor` again.

    If `decision_id` or `escalated_case_id` is given and does not identify that action, raise ConflictError.
    """
    lock_user(db, actor)
    target = require_undo_target(db, actor, decision_id, escalated_case_id)
    reopened_count = 0
    if target.bulk_id:
        for chunk in batched(list_bulk_decision_ids(db, target.bulk_id), BULK_CHUNK_SIZE, strict=False):
            reopened_count += undo_decisions(db, actor, chunk)
            db.commit()
    elif target.decision_id:
        undo_decision(db, actor, target.decision_id)
        reopened_count = 1
    elif target.case_id:
        undo_escalation(db, actor, target.case_id)
    if target.case_id:
        claim_case(db, actor, target.case_id)
    return UndoResult(target.kind, reopened_count, target.case_id)
