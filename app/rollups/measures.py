"""The dashboard's measures and their counter keys."""

from collections import Counter, defaultdict
from datetime import date
from enum import StrEnum, auto

from sqlalchemy.orm import Session

from app.rollups.queries import sum_counters
from app.rollups.service import INSIGHT_PREFIX

SCORE_BAND_EDGES = (0.1, 0.5, 0.9)
CONFIDENCE_BAND_COUNT = 10
CONFIDENCE_SCALE = 10_000  # Counters are integers, so confidences are multiplied by this before they are summed.


class Measure(StrEnum):
    """Each is counted by the model's flag and by the details named here."""

    SCORE = auto()  # Signal, and how many of SCORE_BAND_EDGES the score reached.
    CLEARED = auto()
    OUTCOME = auto()  # The moderator's label, and the model's version.
    MANUAL_OUTCOME = auto()  # The moderator's label, and the manual flag that had replaced the model's.
    CONFIDENCE = auto()  # Band, and "posts", "upheld" or "sum".
    WAIT = auto()  # Time target (a lane or POSSIBLE_RISK), and the index in DURATION_BUCKETS.
    LATE = auto()  # Time target.
    SAMPLE = auto()  # The moderator's label, and the probability of being sampled.
    SECOND_REVIEW = "opinions"  # The first moderator's label, and the second's.


MeasureCounts = dict[Measure, Counter[tuple[str, ...]]]
_MAX_DETAIL_COUNT = 2  # The last may hold a colon: a model's version.


def build_measure_key(measure: Measure, *details: object) -> str:
    return ":".join((INSIGHT_PREFIX, measure, *map(str, details)))


def read_measures(db: Session, first: date, last: date) -> MeasureCounts:
    """Return the counts from `first` to `last` inclusive, keyed by the flag and then the details."""
    counts: MeasureCounts = defaultdict(Counter)
    for flag, totals in sum_counters(db, first, last).items():
        for name, count in totals.items():
            # A count is negative if an undo subtracted a decision that was made before its measure existed.
            if count > 0 and name.startswith(INSIGHT_PREFIX):
                _, measure, *details = name.split(":", 1 + _MAX_DETAIL_COUNT)
                counts[Measure(measure)][flag, *details] = count
    return counts
