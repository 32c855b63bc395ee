"""Increments the dashboard's counters, in the transaction of the screening or decision that they count.

Counters name no post, author or moderator, so erasure and retention leave them unchanged.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.classifier.labels import POSSIBLE_RISK, SIGNAL_BY_FLAG, Lane
from app.core.clock import get_utc_now
from app.review.models import Case, Decision
from app.rollups.measures import CONFIDENCE_BAND_COUNT, CONFIDENCE_SCALE, SCORE_BAND_EDGES, Measure, build_measure_key
from app.rollups.service import DURATION_BUCKETS, NO_FLAG, increment_counters
from app.screenings.models import Screening


def increment_screening_counters(
    db: Session, screenings: Sequence[Screening], queued_post_ids: Collection[int]
) -> None:
    """`screenings` are first screenings. `queued_post_ids` excludes posts that only the random sample queued."""
    band_counts = Counter(
        (signal, bisect_right(SCORE_BAND_EDGES, probability))
        for screening in screenings
        if screening.lane != Lane.UNREADABLE and not screening.is_from_report
        for signal, probability in screening.signals.items()
    )
    amounts = {build_measure_key(Measure.SCORE, *key): count for key, count in band_counts.items()}
    amounts[build_measure_key(Measure.CLEARED)] = sum(
        screening.post_id not in queued_post_ids for screening in screenings
    )
    increment_counters(db, get_utc_now(), None, amounts)


def increment_decision_counters(db: Session, decided: Sequence[tuple[Case, Decision]], sign: int = 1) -> None:
    """With `sign=-1`, subtract each decision from the day on which it was made."""
    statement = select(Screening.id, Screening.model_version, Screening.lane, Screening.flag, Screening.confidence)
    screening_ids = [decision.screening_id for _, decision in decided]
    verdicts_by_id = {row.id: row for row in db.execute(statement.where(Screening.id.in_(screening_ids)))}
    for case, decision in decided:
        _, model_version, model_lane, model_flag, confidence = verdicts_by_id[decision.screening_id]
        amounts = _build_wait_amounts(case, decision)
        if model_lane != Lane.UNREADABLE:
            amounts[build_measure_key(Measure.OUTCOME, decision.label, model_version)] = 1
        if decision.flag != model_flag:
            amounts[build_measure_key(Measure.MANUAL_OUTCOME, decision.label, decision.flag or NO_FLAG)] = 1
        if model_flag and confidence is not None:
            amounts |= _build_calibration_amounts(model_flag, confidence, decision)
        increment_counters(db, decision.created_at, model_flag, {key: sign * amount for key, amount in amounts.items()})
        if case.sample_share:  # Counted on the same day as the cleared posts that it was sampled from.
            sample_key = build_measure_key(Measure.SAMPLE, decision.label, case.sample_share)
            increment_counters(db, case.opened_at, None, {sample_key: sign})


def increment_second_review_counters(db: Session, second_review: Decision) -> None:
    key = build_measure_key(Measure.SECOND_REVIEW, second_review.first_label, second_review.label)
    increment_counters(db, second_review.created_at, None, {key: 1})


def _build_wait_amounts(case: Case, decision: Decision) -> dict[str, int]:
    if decision.was_late is None:
        return {}
    target_name = POSSIBLE_RISK if case.is_possible_risk else decision.lane
    bucket_index = bisect_left(DURATION_BUCKETS, (decision.created_at - case.opened_at).total_seconds())
    return {
        build_measure_key(Measure.WAIT, target_name, bucket_index): 1,
        build_measure_key(Measure.LATE, target_name): int(decision.was_late),
    }


def _build_calibration_amounts(flag: str, confidence: float, decision: Decision) -> dict[str, int]:
    """`confidence` is the probability of a signal, so any label of that signal upholds `flag`."""
    band = min(int(confidence * CONFIDENCE_BAND_COUNT), CONFIDENCE_BAND_COUNT - 1)
    is_upheld = SIGNAL_BY_FLAG.get(decision.label or "") == SIGNAL_BY_FLAG[flag]
    amounts = {"posts": 1, "upheld": int(is_upheld), "sum": round(confidence * CONFIDENCE_SCALE)}
    return {build_measure_key(Measure.CONFIDENCE, band, name): amount for name, amount in amounts.items()}
