"""Claims on cases. A user holds at most one, and a claim expires unless it is renewed."""

from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, case, exists, func, literal, select, true, update
from sqlalchemy.orm import Session

from app.accounts.models import User
from app.accounts.permissions import Actor, Permission
from app.accounts.queries import get_user_name
from app.classifier.labels import Lane
from app.core.clock import get_utc_now
from app.core.column_types import UtcDateTime
from app.core.db import build_insert, is_postgres
from app.core.errors import ConflictError
from app.core.leases import build_due_filter
from app.review.cases.blind_review import build_second_review_filter, is_second_reviewer
from app.review.cases.filters import CaseFilter, build_avoided_flags_filter, build_case_conditions
from app.review.cases.queries import CLAIM_DURATION, get_case_for_update, get_claim_holder_id
from app.review.enums import CaseStatus
from app.review.models import Case, SecondReview, Skip
from app.search.queries import build_row_match, fetch_first_matches

SKIP_DURATION = timedelta(hours=1)
# For urgent cases and possible suicide risks: the user who skipped one may be the only user on duty.
PRIORITY_SKIP_DURATION = timedelta(minutes=5)
_SEARCH_CANDIDATE_COUNT = 20  # Enough that concurrent users with the same search do not claim them all.
_MAX_RANK = 2**63 - 1

UNCLAIMED_VALUES = {"claimed_by": None, "claimed_at": None, "claimed_until": None}


def build_unclaimed_filter() -> ColumnElement[bool]:
    """Match cases without an active claim: the SQL equivalent of `get_claim_holder_id(case) is None`."""
    return build_due_filter(Case.claimed_until, CLAIM_DURATION)


def build_available_case_filter(actor: Actor) -> ColumnElement[bool]:
    """Match open cases that no other user has claimed. Escalated cases match only for a supervisor."""
    is_permitted = true() if actor.can(Permission.SUPERVISE) else Case.escalated_at.is_(None)
    return (Case.status == CaseStatus.OPEN) & _build_claimable_filter(actor) & is_permitted


def get_blocked_reason(db: Session, actor: Actor, case: Case) -> str | None:
    """Return a sentence that says why `actor` cannot decide `case`, or None if they can."""
    if case.status != CaseStatus.OPEN:
        return None if is_second_reviewer(db, actor, case) else "This case has already been decided."
    if (holder_id := get_claim_holder_id(case)) not in (None, actor.id):
        return f"{get_user_name(db, holder_id)} is reviewing this case."
    if case.escalated_at and not actor.can(Permission.SUPERVISE):
        return "This case has been escalated, so an admin will decide it."
    return None


def claim_next_case(db: Session, actor: Actor, case_filter: CaseFilter | None = None) -> int | None:
    """Renew the matching claim of `actor`, or else claim the first available case. Return its id, or None."""
    lock_user(db, actor)
    current_conditions = [_build_held_filter(actor), *_build_open_case_conditions(actor, case_filter)]
    candidates = _select_open_cases(actor, case_filter)
    if case_filter and case_filter.q:  # The search runs before the first write, so that it holds no write lock.
        matches = fetch_first_matches(db, candidates, case_filter.q, _SEARCH_CANDIDATE_COUNT)
        candidates = candidates.where(Case.id.in_([case_id for _, case_id in matches]))
        current_conditions.append(build_row_match(Case.id, case_filter.q))
    return (
        _claim_matching_case(db, actor, *current_conditions)
        or (None if case_filter else claim_second_review(db, actor, respect_queue_order=True))
        or _claim_first_case(db, actor, candidates)
    )


def claim_second_review(db: Session, actor: Actor, *, respect_queue_order: bool = False) -> int | None:
    """Renew the second review that `actor` holds, or else claim the first that they can give. Return its case id.

    With `respect_queue_order`, claim one only if it ranks before every available open case.
    """
    if not db.scalar(select(SecondReview.case_id).limit(1)):
        return None
    lock_user(db, actor)
    conditions = [build_second_review_filter(actor), _build_claimable_filter(actor), build_avoided_flags_filter(actor)]
    candidates = (
        select(Case.id).join(SecondReview).where(*conditions, ~_build_skipped_filter(actor)).order_by(SecondReview.rank)
    )
    if respect_queue_order:
        first_open_rank = _select_first_value(_select_open_cases(actor, None).with_only_columns(Case.rank))
        candidates = candidates.where(SecondReview.rank <= func.coalesce(first_open_rank, _MAX_RANK))
    current_case_id = _claim_matching_case(db, actor, _build_held_filter(actor), *conditions)
    return current_case_id or _claim_first_case(db, actor, candidates)


def claim_case(db: Session, actor: Actor, case_id: int) -> bool:
    """Claim the case or its second review, and release any other claim of `actor`. Return False if unavailable."""
    lock_user(db, actor)
    is_available_second_review = build_second_review_filter(actor) & _build_claimable_filter(actor)
    is_available = build_available_case_filter(actor) | is_available_second_review
    return _claim_matching_case(db, actor, Case.id == case_id, is_available) is not None


def renew_case_claim(db: Session, actor: Actor, case_id: int, idle_seconds: float = 0) -> bool:
    """Extend the claim by CLAIM_DURATION, less `idle_seconds` for an urgent case. Return whether it is still active."""
    expires_at = get_utc_now() + CLAIM_DURATION
    urgent_expires_at = expires_at - timedelta(seconds=min(max(idle_seconds, 0), CLAIM_DURATION.total_seconds()))
    claimed_until = db.scalar(
        update(Case)
        .where(Case.id == case_id, Case.claimed_by == actor.id)
        .values(
            claimed_until=case(
                (Case.lane == Lane.URGENT, literal(urgent_expires_at, UtcDateTime)),
                else_=literal(expires_at, UtcDateTime),
            )
        )
        .returning(Case.claimed_until)
    )
    return claimed_until is not None and claimed_until > get_utc_now()


def release_case_claim(db: Session, actor: Actor, case_id: int) -> None:
    """Release the claim on the case, if `actor` holds it."""
    db.execute(update(Case).where(Case.id == case_id, Case.claimed_by == actor.id).values(UNCLAIMED_VALUES))


def release_user_claims(db: Session, user_id: int) -> None:
    """Release every claim of the user, for example on sign-out."""
    db.execute(update(Case).filter_by(claimed_by=user_id).values(UNCLAIMED_VALUES))


def record_skip(db: Session, actor: Actor, case_id: int) -> None:
    """Release the case, and do not serve it to `actor` again for a while."""
    skipped_case = get_case_for_update(db, case_id)
    if skipped_case.status != CaseStatus.OPEN and not is_second_reviewer(db, actor, skipped_case):
        raise ConflictError("This case has already been decided.")
    release_case_claim(db, actor, case_id)
    is_priority = skipped_case.lane == Lane.URGENT or skipped_case.is_possible_risk
    until = get_utc_now() + (PRIORITY_SKIP_DURATION if is_priority else SKIP_DURATION)
    statement = build_insert(Skip).values(case_id=case_id, user_id=actor.id, until=until)
    db.execute(statement.on_conflict_do_update(index_elements=["case_id", "user_id"], set_={"until": until}))


def build_expired_skip_filter() -> ColumnElement[bool]:
    return build_due_filter(Skip.until, SKIP_DURATION)


def lock_user(db: Session, actor: Actor) -> None:
    """Serialize the requests of `actor`, so that they cannot claim two cases. On SQLite, the write lock does this."""
    if is_postgres():
        db.execute(select(User.id).filter_by(id=actor.id).with_for_update(key_share=True))


def _build_held_filter(actor: Actor) -> ColumnElement[bool]:
    return (Case.claimed_by == actor.id) & ~build_unclaimed_filter()


def _build_claimable_filter(actor: Actor) -> ColumnElement[bool]:
    return build_unclaimed_filter() | (Case.claimed_by == actor.id)


def _build_skipped_filter(actor: Actor) -> ColumnElement[bool]:
    return exists().where(Skip.case_id == Case.id, Skip.user_id == actor.id, ~build_expired_skip_filter())


def _build_open_case_conditions(actor: Actor, case_filter: CaseFilter | None) -> list[ColumnElement[bool]]:
    return [
        build_available_case_filter(actor),
        build_avoided_flags_filter(actor, case_filter),
        *(build_case_conditions(case_filter) if case_filter else ()),
    ]


def _select_open_cases(actor: Actor, case_filter: CaseFilter | None) -> Select[int, int]:
    """Select the rank and id of the cases that `actor` can be served, in queue order."""
    conditions = _build_open_case_conditions(actor, case_filter)
    return select(Case.rank, Case.id).where(*conditions, ~_build_skipped_filter(actor)).order_by(Case.rank, Case.id)


def _select_first_value(statement: Select[int]) -> ColumnElement[int]:
    return statement.limit(1).correlate(None).scalar_subquery()


def _claim_first_case(db: Session, actor: Actor, candidates: Select[*tuple[Any, ...]]) -> int | None:
    unlocked_ids = candidates.with_only_columns(Case.id).with_for_update(of=Case, skip_locked=True, key_share=True)
    return _claim_matching_case(db, actor, Case.id == _select_first_value(unlocked_ids))


def _claim_matching_case(db: Session, actor: Actor, *conditions: ColumnElement[bool]) -> int | None:
    """Claim the one case that meets `conditions`, and release the other claims of `actor`. Return its id, or None."""
    now = get_utc_now()
    claimed_at = case((_build_held_filter(actor), Case.claimed_at), else_=literal(now, UtcDateTime))
    case_id = db.connection().scalar(
        update(Case)
        .where(*conditions)
        .values(claimed_by=actor.id, claimed_at=claimed_at, claimed_until=now + CLAIM_DURATION)
        .returning(Case.id)
    )
    if case_id:
        # A locked row is being claimed by another user, and waiting for it could deadlock.
        other_ids = select(Case.id).where(Case.claimed_by == actor.id, Case.id != case_id).correlate(None)
        unlocked_ids = other_ids.with_for_update(skip_locked=True, key_share=True)
        db.connection().execute(update(Case).where(Case.id.in_(unlocked_ids)).values(UNCLAIMED_VALUES))
    return case_id
