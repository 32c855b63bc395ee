"""The report for a period: volumes, outcomes, times and overturned decisions, by category."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate

from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.classifier.labels import FLAGS, SHORT_TITLES
from app.core.clock import get_utc_now
from app.core.errors import AppError
from app.rollups.queries import sum_counters
from app.rollups.service import DURATION_BUCKETS, INSIGHT_PREFIX, NO_FLAG

DEFAULT_DAYS = 30
EARLIEST_DAY = date(2000, 1, 1)


@dataclass(frozen=True, slots=True)
class CategoryStats:
    title: str
    counts: Counter[str]

    def sum_measure(self, measure: str) -> int:
        return sum(count for name, count in self.counts.items() if name.startswith(f"{measure}:"))

    def get_percentile_bucket(self, measure: str, fraction: float) -> tuple[str, int] | None:
        """Return "≤" and the bucket bound, in seconds, of that percentile; or ">" and the largest bound."""
        cumulative_counts = list(
            accumulate(self.counts[f"{measure}:{index}"] for index in range(len(DURATION_BUCKETS) + 1))
        )
        if not cumulative_counts[-1]:
            return None
        index = next(
            index for index, count in enumerate(cumulative_counts) if count >= fraction * cumulative_counts[-1]
        )
        return ("≤", DURATION_BUCKETS[index]) if index < len(DURATION_BUCKETS) else (">", DURATION_BUCKETS[-1])


@dataclass(frozen=True, slots=True)
class PeriodReport:
    first: date
    last: date
    categories: list[CategoryStats]
    overall: CategoryStats
    events: dict[AuditEvent, int]


def build_period_report(db: Session, first: date | None, last: date | None) -> PeriodReport:
    """Cover whole UTC days, from `first` to `last` inclusive. The default is the last 30."""
    today = get_utc_now().date()
    last = max(min(last or today, today), EARLIEST_DAY)
    first = max(first or last - timedelta(days=DEFAULT_DAYS - 1), EARLIEST_DAY)
    if first > last:
        raise AppError('"From" is later than "Until", or than today.')
    totals = sum_counters(db, first, last)
    overall = CategoryStats("All", sum(totals.values(), Counter()))
    categories = [CategoryStats(SHORT_TITLES.get(flag, "No flag"), totals[flag]) for flag in (*FLAGS, NO_FLAG)]
    events = {event: count for event in AuditEvent if (count := overall.counts[f"event:{event}"])}
    return PeriodReport(first, last, list(filter(_has_casework, categories)), overall, events)


def _has_casework(stats: CategoryStats) -> bool:
    return any(
        count and not name.startswith(("event:", "screened", INSIGHT_PREFIX)) for name, count in stats.counts.items()
    )
