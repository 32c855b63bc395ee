"""Recording decisions. A conditional update ensures that each round of a case is decided once."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.accounts.queries import get_user_name
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.classifier.labels import NONE
from app.core.clock import get_utc_now
from app.core.errors import ConflictError
from app.explanations.service import get_narrative
from app.notifications.enums import WebhookTopic
from app.policy.service import load_policy
from app.posts.models import Post
from app.review.cases.blind_review import get_blinded_cases, is_second_reviewer
from app.review.cases.notes import validate_action_note
from app.review.cases.queries import get_case_for_update, get_case_target
from app.review.cases.ranking import compute_decided_rank
from app.review.cases.webhooks import enqueue_case_events
from app.review.claims.service import UNCLAIMED_VALUES, build_available_case_filter, get_blocked_reason
from app.review.decisions.queries import get_current_decision
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.second_review import record_second_review, request_second_reviews
from app.review.decisions.undo_records import save_undo_record
from app.review.enums import CaseStatus, DecisionAction
from app.review.follow_ups.service import open_follow_ups
from app.review.models import Case, Decision
from app.review.policy import SlaSettings
from app.review.rollups import increment_decision_counters
from app.screenings.models import Screening


class DuplicateDecisionError(ConflictError):
    """The same user has already decided this round, as when a form is submitted twice."""


def record_decision(
    db: Session, actor: Actor, case_id: int, decision_input: DecisionInput, round: int | None = None
) -> Decision:
    """Decide a case, which need not be claimed, or give its second review if `actor` has claimed that.

    If `round` is given and is not the case's current round, raise ConflictError.
    """
    case = get_case_for_update(db, case_id)
    expected_round = case.round if round is None else round
    is_second_review = expected_round == case.round and is_second_reviewer(db, actor, case)
    if not is_second_review:
        _require_decidable(db, actor, case, expected_round)
    action, label = decision_input.resolve_action(case.flag)
    note = validate_action_note(db, action, decision_input.note)
    if is_second_review:
        return record_second_review(db, actor, case, action, label, note)
    if decisions := record_decisions(db, actor, [case], decision_input, note):
        return decisions[0]
    _require_decidable(db, actor, get_case_for_update(db, case_id), expected_round)
    raise ConflictError(f"Case {case_id} changed during the request. Reload it.")


def record_decisions(
    db: Session,
    actor: Actor,
    cases: Sequence[Case],
    decision_input: DecisionInput,
    note: str | None,
    bulk_id: str | None = None,
) -> list[Decision]:
    """Decide those of `cases` that have not changed since they were loaded. Each gets its own audit entry."""
    decided_at = get_utc_now()
    evidence_by_case_id = _load_evidence(db, cases)  # Read before the first write, which takes SQLite's lock.
    sla_settings = load_policy(db, SlaSettings)
    decided: list[tuple[Case, Decision]] = []
    for case in _mark_decided(db, actor, cases, decision_input, decided_at):
        action, label = decision_input.resolve_action(case.flag)
        claimed_at = case.claimed_at if case.claimed_by == actor.id else None
        decision = Decision(
            case_id=case.id,
            round=case.round,
            user_id=actor.id,
            created_at=decided_at,
            action=action,
            label=label,
            lane=case.lane,
            flag=case.flag,
            screening_id=case.screening_id,
            seconds=_to_seconds(decided_at - claimed_at) if claimed_at else None,
            bulk=bulk_id,
            note=note,
            was_late=decided_at - case.opened_at > get_case_target(case, sla_settings) if case.live else None,
        )
        decided.append((case, decision))
    if not decided:
        return []

    decisions = [decision for _, decision in decided]
    db.add_all(decisions)
    db.flush()
    for case, decision in decided:
        _record_decision_event(db, actor, case, decision, *evidence_by_case_id[case.id])
    open_follow_ups(db, actor, decisions)
    request_second_reviews(db, actor, decided)
    save_undo_record(db, actor, decision_id=decisions[-1].id, bulk_id=bulk_id)
    increment_decision_counters(db, decided)
    events = [(case, {"action": decision.action, "label": decision.label}) for case, decision in decided]
    enqueue_case_events(db, WebhookTopic.DECISION, events)
    return decisions


def _require_decidable(db: Session, actor: Actor, case: Case, expected_round: int) -> None:
    if case.status == CaseStatus.DECIDED and (decision := get_current_decision(db, case.id)):
        if db.scalar(select(Decision.id).filter_by(case_id=case.id, round=case.round, user_id=actor.id).limit(1)):
            raise DuplicateDecisionError("You have already decided this case.")
        is_blinded = bool(get_blinded_cases(db, actor, [case.id]))
        decider_name = "A colleague" if is_blinded else get_user_name(db, decision.user_id)
        raise ConflictError(f"{decider_name} has already decided this case.")
    if blocked_reason := get_blocked_reason(db, actor, case):
        raise ConflictError(blocked_reason)
    if expected_round != case.round:
        raise ConflictError("This case was reopened or given a more serious flag after you opened it. Reload it.")


def _mark_decided(
    db: Session, actor: Actor, cases: Sequence[Case], decision_input: DecisionInput, decided_at: datetime
) -> list[Case]:
    """Return the `cases` that were updated. The objects keep their loaded values, including the claim."""
    case_ids_by_group: defaultdict[tuple[int, DecisionAction], list[int]] = defaultdict(list)
    for case in cases:
        case_ids_by_group[case.round, decision_input.resolve_action(case.flag)[0]].append(case.id)
    updated_ids: set[int] = set()
    for (case_round, action), case_ids in case_ids_by_group.items():
        statement = (
            update(Case)
            .where(Case.id.in_(case_ids), Case.round == case_round, build_available_case_filter(actor))
            .values(
                status=CaseStatus.DECIDED,
                action=action,
                decided_at=decided_at,
                rank=compute_decided_rank(decided_at),
                escalated_at=None,
                **UNCLAIMED_VALUES,
            )
            .returning(Case.id)
        )
        updated_ids.update(db.scalars(statement.execution_options(synchronize_session=False)))
    return [case for case in cases if case.id in updated_ids]


def _to_seconds(duration: timedelta) -> float:
    return round(duration.total_seconds(), 1)


def _load_evidence(db: Session, cases: Sequence[Case]) -> dict[int, tuple[str, dict[str, Any]]]:
    """Map each case id to its model version, and to the verdict and explanation that the moderator was shown."""
    statement = select(Screening, Post.text).join(Post).where(Screening.id.in_([case.screening_id for case in cases]))
    return {
        screening.post_id: (screening.model_version, _serialize_evidence(screening, text))
        for screening, text in db.execute(statement)
    }


def _serialize_evidence(screening: Screening, text: str) -> dict[str, Any]:
    narrative = get_narrative(screening, text)
    highlights = screening.highlights and [
        highlight | {"text": text[highlight["start"] : highlight["end"]]} for highlight in screening.highlights
    ]
    return {
        "label": screening.label,
        "scores": screening.scores,
        "signals": screening.signals,
        "risk": screening.risk,
        "abuse": screening.abuse,
        "highlights": highlights,
        "narrative": narrative.text,
        "narrative_by": narrative.by,
    }


def _record_decision_event(
    db: Session, actor: Actor, case: Case, decision: Decision, model_version: str, evidence: dict[str, Any]
) -> None:
    record_event(
        db,
        AuditEvent.DECISION,
        actor.name,
        case=case.id,
        action=decision.action,
        flag=case.flag,
        batch=case.batch_id,
        details={
            "decision": decision.id,
            "label": None if decision.label == NONE else decision.label,
            "lane": case.lane,
            "reason": case.reason,
            "live": case.live,
            "case_round": case.round,
            "model_version": model_version,
            "seconds_to_decide": decision.seconds,
            "seconds_waited": _to_seconds(decision.created_at - case.opened_at),
            "bulk": decision.bulk,
        },
        erasable={
            **evidence,
            "confidence": case.confidence,
            "imminent": case.is_imminent,
            "other_flags": list(case.other_flags),
            "note": decision.note,
        },
    )
