"""The sort key of a case: one stored integer that does not change as time passes.

An open case has the rank `tier * _TIER_SIZE + offset`, where the tier is its lane and then live before backlog. For
most cases, the offset is a time in epoch microseconds, which exceeds 10**15 from the year 2001. Imminent and possible
suicide risks use epoch milliseconds, so they sort before all other cases of a tier. Ranks are stored, so a change to
this encoding needs a migration. A decided case has a negative rank.
"""

from datetime import UTC, datetime, timedelta

from app.classifier.labels import QUEUE_LANES, Lane
from app.review.enums import CaseReason
from app.review.models import Case

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TIER_SIZE = 10**16  # Exceeds epoch microseconds until the year 2286.
_BACKLOG_RISK_OFFSET = 10**14  # Exceeds epoch milliseconds, and is below epoch microseconds.

# A probability of 1 counts as this much waiting time. The bound keeps low-probability cases from starving.
_MAX_CONFIDENCE_BONUS = {
    Lane.URGENT: timedelta(hours=1),
    Lane.REVIEW: timedelta(hours=12),
    Lane.UNREADABLE: timedelta(hours=12),
}
_DEFAULT_CONFIDENCE = {CaseReason.MANUAL: 1.0, CaseReason.REPORTED: 0.9, CaseReason.WATCH_TERM: 0.6}


def to_epoch_microseconds(timestamp: datetime) -> int:
    return (timestamp - _EPOCH) // timedelta(microseconds=1)


def from_epoch_microseconds(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def compute_open_rank(case: Case, since: datetime | None = None) -> int:
    """Return the rank of `case` while it is open. `since` replaces `case.opened_at`."""
    lane = Lane(case.lane)
    confidence = case.confidence or _DEFAULT_CONFIDENCE.get(CaseReason(case.reason), 0.0)
    bonus = confidence * _MAX_CONFIDENCE_BONUS[Lane.URGENT if case.is_possible_risk else lane]
    microseconds = to_epoch_microseconds((since or case.opened_at) - bonus)
    lane_start, _ = get_lane_rank_range(lane)
    if case.is_possible_risk:  # Even in the backlog, it precedes the live cases of its lane.
        return lane_start + (0 if case.live else _BACKLOG_RISK_OFFSET) + microseconds // 1000
    tier_start = lane_start + (0 if case.live else _TIER_SIZE)
    return tier_start + (microseconds // 1000 if case.is_imminent else microseconds)


def compute_decided_rank(decided_at: datetime) -> int:
    """Return a rank that sorts the latest decision first."""
    return -to_epoch_microseconds(decided_at)


def get_lane_rank_range(lane: Lane) -> tuple[int, int]:
    """Return the minimum and maximum rank of an open case in `lane`."""
    min_rank = 2 * QUEUE_LANES.index(lane) * _TIER_SIZE
    return min_rank, min_rank + 2 * _TIER_SIZE - 1
