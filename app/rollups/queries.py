"""Read queries of the rollups package."""

from collections import Counter, defaultdict
from datetime import date, timedelta

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.rollups.models import RollupCounter


def sum_counters(db: Session, first: date, last: date) -> dict[str, Counter[str]]:
    """Return counts by flag and measure. Whole months are read from monthly rows, and the rest from daily ones."""
    start = first if first.day == 1 else (first.replace(day=28) + timedelta(days=4)).replace(day=1)
    end = (last + timedelta(days=1)).replace(day=1)
    spans: ColumnElement[bool] = RollupCounter.span.between(f"day {first}", f"day {last}")
    if start < end:
        spans = (
            RollupCounter.span.between(f"day {first}", f"day {start - timedelta(days=1)}")
            | RollupCounter.span.between(str(start)[:7], str(end - timedelta(days=1))[:7])
            | RollupCounter.span.between(f"day {end}", f"day {last}")
        )
    query = select(RollupCounter.flag, RollupCounter.measure, func.sum(RollupCounter.count)).where(spans)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for flag, measure, count in db.execute(query.group_by(RollupCounter.flag, RollupCounter.measure)):
        totals[flag][measure] = int(count)
    return totals


def sum_counters_by_day(db: Session, first: date, last: date, measure: str) -> dict[date, Counter[str]]:
    """Return the counts of `measure` by flag, for each day from `first` to `last`."""
    days = {first + timedelta(days=offset): Counter[str]() for offset in range((last - first).days + 1)}
    query = select(RollupCounter.span, RollupCounter.flag, RollupCounter.count).filter_by(measure=measure)
    for span, flag, count in db.execute(query.where(RollupCounter.span.between(f"day {first}", f"day {last}"))):
        days[date.fromisoformat(span.removeprefix("day "))][flag] = count
    return days
