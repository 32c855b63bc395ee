"""Bulk decisions, for a selection or for every case that matches a filter. tasks.py runs them in chunks."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.classifier.labels import SUICIDE, Lane
from app.core.errors import AppError
from app.posts.queries import lock_posts
from app.review.cases.filters import CaseFilter, build_all_match_conditions
from app.review.cases.notes import validate_action_note
from app.review.cases.queries import IS_LIVE_PRIORITY
from app.review.claims.service import build_available_case_filter
from app.review.decisions.schemas import DecisionInput, MatchingCaseCounts
from app.review.decisions.service import record_decisions
from app.review.enums import CaseStatus, DecisionAction
from app.review.models import Case


def count_matching_cases(db: Session, actor: Actor, case_filter: CaseFilter) -> MatchingCaseCounts:
    is_backlog_priority = ~Case.live & ((Case.lane == Lane.URGENT) | (Case.flag == SUICIDE))
    statement = (
        select(func.count(), func.count().filter(IS_LIVE_PRIORITY), func.count().filter(is_backlog_priority))
        .select_from(Case)
        .where(Case.status == CaseStatus.OPEN, *build_all_match_conditions(actor, case_filter))
    )
    total_count, live_priority_count, backlog_priority_count = db.execute(statement).one()
    return MatchingCaseCounts(total_count - live_priority_count, live_priority_count, backlog_priority_count)


def list_matching_case_ids(db: Session, actor: Actor, case_filter: CaseFilter, as_of: datetime) -> Sequence[int]:
    """Return the ids of the open cases that match `case_filter` and were opened by `as_of`."""
    if case_filter.status != "open":
        raise AppError(f"Only open cases can be decided together, but the filter's status is {case_filter.status}.")
    statement = select(Case.id).where(*build_all_match_conditions(actor, case_filter), Case.opened_at <= as_of)
    return db.scalars(statement).all()


def record_bulk_decisions(
    db: Session, actor: Actor, case_ids: Sequence[int], decision_input: DecisionInput, bulk_id: str
) -> int:
    """Decide `case_ids`, and return how many were decided.

    A case is skipped if it is unavailable to `actor`, if it is live and either urgent or a possible suicide risk, or if
    the action is `confirm` and the case has no matching flag.
    """
    is_confirmation = decision_input.action == DecisionAction.CONFIRM
    label = decision_input.label
    action = DecisionAction.CONFIRM if is_confirmation and not label else decision_input.resolve_action(None)[0]
    note = validate_action_note(db, action, decision_input.note)
    statement = select(Case).where(Case.id.in_(case_ids), build_available_case_filter(actor), ~IS_LIVE_PRIORITY)
    if is_confirmation:
        statement = statement.where(Case.flag.is_(None) | (Case.flag == label) if label else Case.flag.is_not(None))
    lock_posts(db, case_ids)
    statement = statement.order_by(Case.id).with_for_update(key_share=True).execution_options(populate_existing=True)
    return len(record_decisions(db, actor, db.scalars(statement).all(), decision_input, note, bulk_id))
