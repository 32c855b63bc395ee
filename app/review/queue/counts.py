"""Queue counts. They are read from count deltas and index endpoints, so their cost is independent of the queue size."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor, Permission
from app.classifier.labels import POSSIBLE_RISK, QUEUE_LANES, SUICIDE, Lane
from app.core.clock import get_utc_now
from app.policy.service import load_policy
from app.review.cases.filters import CaseFilter, build_case_conditions
from app.review.cases.queries import IS_POSSIBLE_RISK
from app.review.coverage import list_uncovered_flags
from app.review.decisions.second_review import select_pending_second_review_count
from app.review.enums import CaseStatus
from app.review.follow_ups.queries import IS_OPEN_FOLLOW_UP
from app.review.models import Case, CaseCountDelta, FollowUp
from app.review.policy import SlaSettings

_GROUP_COLUMNS = (
    CaseCountDelta.status,
    CaseCountDelta.lane,
    CaseCountDelta.flag,
    CaseCountDelta.live,
    CaseCountDelta.action,
)


@dataclass(frozen=True, slots=True)
class CaseTotals:
    waiting: Counter[str]  # Open cases by lane, including claimed and backlog cases.
    backlog: Counter[str]  # By lane.
    waiting_by_flag: Counter[str | None]  # By main flag.
    possible_risks: Counter[bool]  # Open possible suicide risks, by `Case.live`.
    decided: Counter[str]  # By the action of the current decision.


@dataclass(frozen=True, slots=True)
class LaneCount:
    lane: Lane
    waiting: int
    backlog: int  # Included in `waiting`.
    oldest: datetime | None  # The earliest `opened_at` of a live case.
    target: timedelta

    @property
    def is_late(self) -> bool:
        return self.oldest is not None and get_utc_now() - self.oldest > self.target


@dataclass(frozen=True, slots=True)
class QueueCounts:
    lanes: list[LaneCount]
    possible_risks: LaneCount  # The part of the review lane that has the flag `suicide`, and its own target.
    newest_urgent: datetime | None  # The latest `opened_at` of a live urgent case.
    follow_ups: int
    late_follow_ups: int
    second_reviews: int
    # These two are empty unless the user is a supervisor.
    escalated: int
    uncovered: dict[str, int]  # The number of open cases for each flag that has no reviewer.


def get_case_totals(db: Session) -> CaseTotals:
    totals = CaseTotals(Counter(), Counter(), Counter(), Counter(), Counter())
    statement = select(*_GROUP_COLUMNS, func.sum(CaseCountDelta.change)).group_by(*_GROUP_COLUMNS)
    for status, lane, flag, is_live, action, delta_sum in db.execute(statement):
        count = int(delta_sum)
        if status == CaseStatus.OPEN:
            totals.waiting[lane] += count
            totals.backlog[lane] += 0 if is_live else count
            totals.waiting_by_flag[flag] += count
            totals.possible_risks[is_live] += count if (lane, flag) == (Lane.REVIEW, SUICIDE) else 0
        elif action:
            totals.decided[action] += count
    return totals


def get_queue_counts(db: Session, actor: Actor) -> QueueCounts:
    totals, targets = get_case_totals(db), load_policy(db, SlaSettings)
    is_waiting = Case.live & (Case.status == CaseStatus.OPEN)
    oldest, count = select(func.min(Case.opened_at)).where(is_waiting), select(func.count())
    subqueries = {
        **{f"oldest_{lane}": oldest.where(Case.lane == lane) for lane in QUEUE_LANES},
        "oldest_possible_risk": oldest.where(IS_POSSIBLE_RISK),
        "newest_urgent": select(func.max(Case.opened_at)).where(is_waiting, Case.lane == Lane.URGENT),
        "follow_ups": count.where(IS_OPEN_FOLLOW_UP),
        "late_follow_ups": count.where(IS_OPEN_FOLLOW_UP, FollowUp.due_at < get_utc_now()),
        "escalated": count.where(Case.escalated_at.is_not(None)),
        "second_reviews": select_pending_second_review_count(actor),
    }
    values = db.execute(select(*(query.label(name) for name, query in subqueries.items()))).mappings().one()
    is_supervisor = actor.can(Permission.SUPERVISE)
    uncovered_flags = list_uncovered_flags(db) if is_supervisor else []
    return QueueCounts(
        lanes=[
            LaneCount(
                lane, totals.waiting[lane], totals.backlog[lane], values[f"oldest_{lane}"], targets.get_target(lane)
            )
            for lane in QUEUE_LANES
        ],
        possible_risks=LaneCount(
            Lane.REVIEW,
            totals.possible_risks.total(),
            totals.possible_risks[False],
            values["oldest_possible_risk"],
            targets.get_target(POSSIBLE_RISK),
        ),
        newest_urgent=values["newest_urgent"],
        follow_ups=values["follow_ups"],
        late_follow_ups=values["late_follow_ups"],
        second_reviews=values["second_reviews"],
        escalated=values["escalated"] if is_supervisor else 0,
        uncovered={flag: _count_withheld_cases(db, totals, flag) for flag in uncovered_flags},
    )


def compact_count_deltas(db: Session) -> None:
    """Replace the deltas with their sums. Only one transaction can delete a row, so concurrent calls are safe."""
    sums: Counter[tuple[object, ...]] = Counter()
    deleted_rows = db.connection().execute(delete(CaseCountDelta).returning(*_GROUP_COLUMNS, CaseCountDelta.change))
    for *group, change in deleted_rows:
        sums[tuple(group)] += change
    column_names = [*(column.key for column in _GROUP_COLUMNS), "change"]
    if rows := [dict(zip(column_names, (*group, total), strict=True)) for group, total in sums.items() if total]:
        db.connection().execute(insert(CaseCountDelta), rows)


def _count_withheld_cases(db: Session, totals: CaseTotals, flag: str) -> int:
    """Return the number of open cases that an opt-out from `flag` withholds. See `Case.is_avoided_by`."""
    if flag != SUICIDE:
        return totals.waiting_by_flag[flag]
    # Suicide is a secondary flag only in the urgent lane.
    urgent_conditions = build_case_conditions(CaseFilter(lane="urgent", flag=SUICIDE))
    return totals.possible_risks.total() + db.scalars(select(func.count()).where(*urgent_conditions)).one()
