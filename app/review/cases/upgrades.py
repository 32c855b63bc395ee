"""Applies a rescreen or a manual flag to an existing case. It can make the case more severe, and never less."""

from typing import Any

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from app.classifier.labels import FLAGS, URGENT_FLAGS, Lane
from app.review.cases.queries import find_case
from app.review.cases.ranking import compute_open_rank
from app.review.enums import CaseReason, CaseStatus, RiskSeverity
from app.review.models import Case, SecondReview, Skip
from app.rollups.service import increment_counters

_REOPENED_VALUES = {
    "status": CaseStatus.OPEN,
    **dict.fromkeys(("action", "decided_at", "claimed_by", "claimed_at", "claimed_until")),
    "sample_share": None,  # The earlier decision already represents this post in the random sample.
}


def upgrade_case(db: Session, candidate: Case, *, reopen: bool = False) -> Case | None:
    """Merge the unsaved `candidate` into the stored case with its id. Return that case, or None if it is unchanged.

    A decided case is unchanged unless `reopen` is true. Its decision then stays on record, for the previous round.
    """
    while case := find_case(db, candidate.id):
        is_decided = case.status == CaseStatus.DECIDED
        if not (reopen if is_decided else _is_upgrade(case, candidate)):
            return None
        # If a concurrent transaction has changed the case, no row matches and the loop reads it again.
        statement = update(Case).filter_by(id=case.id, status=case.status, round=case.round).returning(Case.id)
        values = _merge_values(case, candidate)
        if db.connection().scalar(statement.values(values)):
            # The report counts an open case once, under its current flag. A reopened case counts again.
            increment_counters(db, case.opened_at, case.flag, {"queued": 0 if is_decided else -1})
            increment_counters(db, values["opened_at"], values["flag"], {"queued": 1})
            # A user who skipped the case has not seen its new state.
            db.execute(delete(Skip).filter_by(case_id=case.id))
            if is_decided:
                db.execute(delete(SecondReview).filter_by(case_id=case.id))
            return find_case(db, case.id)
    return None


def _get_severity_key(case: Case) -> tuple[bool, ...]:
    """Return a sort key that is greater for a more severe case."""
    return (
        case.is_imminent,
        case.severity == RiskSeverity.STATED_RISK,
        case.lane == Lane.URGENT,
        case.is_possible_risk,
        case.flag in URGENT_FLAGS,
        case.flag is not None,
    )


def _get_target_key(case: Case) -> tuple[str, bool, bool]:
    """Return a key that is equal for cases with the same time target."""
    return case.lane, case.is_possible_risk, case.live


def _is_upgrade(case: Case, candidate: Case) -> bool:
    is_more_severe = _get_severity_key(candidate) > _get_severity_key(case)
    adds_urgent_flag = any(flag in candidate.flags and flag not in case.flags for flag in URGENT_FLAGS)
    leaves_backlog = candidate.live and not case.live and candidate.lane == case.lane and candidate.flag is not None
    return is_more_severe or adds_urgent_flag or leaves_backlog


def _merge_values(case: Case, candidate: Case) -> dict[str, Any]:
    """Return the column values for `case`: those of the more severe of the two, with the flags of both."""
    is_reopened = case.status == CaseStatus.DECIDED
    # max() returns the first of equal items, so a reopened case shows the screening that reopened it.
    primary = max((candidate, case) if is_reopened else (case, candidate), key=_get_severity_key)
    flag = primary.flag or case.flag or candidate.flag
    values: dict[str, Any] = {
        # A manual flag has no screening of its own.
        "screening_id": case.screening_id if candidate.reason == CaseReason.MANUAL else primary.screening_id,
        "lane": primary.lane,
        "flag": flag,
        "other_flags": tuple(other for other in FLAGS if other != flag and other in case.flags + candidate.flags),
        "confidence": primary.confidence,
        "is_imminent": primary.is_imminent,
        "live": case.live or candidate.live,
        "reason": primary.reason,
        "round": case.round + 1,
        "opened_at": candidate.opened_at,
        "upgraded_at": candidate.opened_at,
    }
    if is_reopened:
        return values | _REOPENED_VALUES | {"rank": compute_open_rank(Case(**values))}
    if _get_target_key(Case(**values)) == _get_target_key(case):
        values["opened_at"] = case.opened_at  # The waiting time restarts only under a different time target.
    return values | {"rank": min(case.rank, compute_open_rank(Case(**values)))}
