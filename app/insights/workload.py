"""Figures of incoming volume, open cases and time to decision."""

from collections import Counter
from dataclasses import replace
from datetime import date

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.audit.report import CategoryStats
from app.classifier.labels import POSSIBLE_RISK, SIGNAL_BY_FLAG, SUICIDE, Lane
from app.core.clock import get_utc_now
from app.core.durations import format_duration
from app.insights.schemas import (
    SERIES_BY_SIGNAL,
    Bar,
    BarChart,
    DailyChart,
    Figure,
    Series,
    TableColumn,
    format_precise_percent,
)
from app.review.enums import CaseStatus
from app.review.models import Case
from app.review.policy import SlaSettings
from app.review.queue.counts import LaneCount, get_queue_counts
from app.rollups.measures import Measure, MeasureCounts
from app.rollups.queries import sum_counters_by_day

# Possible risks have their own time target, so the row of the review lane excludes them.
_TITLES_BY_TARGET = {
    Lane.URGENT: "Urgent",
    POSSIBLE_RISK: "Possible risk",
    Lane.REVIEW: "Review",
    Lane.UNREADABLE: "Unreadable",
}


def build_open_cases_figure(db: Session, actor: Actor) -> Figure:
    counts_by_target = _count_open_cases_by_target(db, actor)
    rows, bars = [], []
    for target_name, title in _TITLES_BY_TARGET.items():
        counts = counts_by_target[target_name]
        live_count, target_seconds = counts.waiting - counts.backlog, int(counts.target.total_seconds())
        oldest_seconds = int((get_utc_now() - counts.oldest).total_seconds()) if counts.oldest else None
        rows.append((title, counts.waiting, live_count, counts.backlog, oldest_seconds, target_seconds))
        caption = f"{counts.waiting:,} waiting"
        if oldest_seconds is not None:
            caption += f" · oldest {format_duration(oldest_seconds)}{', late' if counts.is_late else ''}"
        bars.append(Bar(title, (live_count, counts.backlog), caption, is_warning=counts.is_late))
    return Figure(
        "Waiting now",
        "Open cases, with possible suicide risks apart from the rest of Review. "
        "Posts that were over a week old on arrival are backlog, and have no target.",
        [
            TableColumn("Lane", "text"),
            TableColumn("Waiting"),
            TableColumn("Live"),
            TableColumn("Backlog"),
            TableColumn("Oldest live case", "seconds"),
            TableColumn("Target", "seconds"),
        ],
        rows,
        BarChart([Series("Live", "main"), Series("Backlog", "faint")], bars, max(1, *(row[1] for row in rows))),
    )


def build_time_to_decision_figure(measures: MeasureCounts, sla_settings: SlaSettings) -> Figure:
    waits, late_counts = CategoryStats("", Counter()), Counter[str]()
    for (_, name, bucket_index), count in measures[Measure.WAIT].items():
        waits.counts[f"{name}:{bucket_index}"] += count
    for (_, name), count in measures[Measure.LATE].items():
        late_counts[name] += count
    rows, bars = [], []
    for target_name, title in _TITLES_BY_TARGET.items():
        if decided_count := waits.sum_measure(target_name):
            late_count, target = late_counts[target_name], sla_settings.get_target(target_name)
            on_time_fraction = 1 - late_count / decided_count
            buckets = (waits.get_percentile_bucket(target_name, fraction) for fraction in (0.5, 0.9))
            median, p90 = (bucket[1] if bucket and bucket[0] == "≤" else None for bucket in buckets)
            rows.append((title, decided_count, late_count, on_time_fraction, median, p90, int(target.total_seconds())))
            caption = f"{format_precise_percent(on_time_fraction)} of {decided_count:,} on time"
            if median:
                caption += f" · half in {format_duration(median)}"
            bar_title = f"{title}, target {format_duration(target)}"
            bars.append(Bar(bar_title, (on_time_fraction, 1 - on_time_fraction), caption))
    return Figure(
        "Time to decision",
        "Live cases, from entering the queue, against the target that applied when each was decided.",
        [
            TableColumn("Lane", "text"),
            TableColumn("Decided"),
            TableColumn("Late"),
            TableColumn("On time", "fraction"),
            TableColumn("Half within", "seconds"),
            TableColumn("90% within", "seconds"),
            TableColumn("Target now", "seconds"),
        ],
        rows,
        BarChart([Series("On time", "main"), Series("Late", "late")], bars),
    )


def build_posts_per_day_figure(db: Session, first_day: date, last_day: date) -> Figure:
    rows = [(day, counts.total()) for day, counts in sum_counters_by_day(db, first_day, last_day, "screened").items()]
    return Figure(
        "Posts per day",
        "Each post counts once, on the day that it was first screened.",
        [TableColumn("Day", "text"), TableColumn("Posts")],
        rows if any(count for _, count in rows) else [],
        DailyChart([Series("Posts", "main")], [(day, [count]) for day, count in rows]),
        "No posts were screened in this period.",
    )


def build_flags_per_day_figure(db: Session, first_day: date, last_day: date) -> Figure:
    days = []
    for day, counts_by_flag in sum_counters_by_day(db, first_day, last_day, "queued").items():
        counts_by_signal = Counter[str | None]()
        for flag, count in counts_by_flag.items():
            counts_by_signal[SIGNAL_BY_FLAG.get(flag)] += count
        days.append((day, [counts_by_signal[signal] for signal in (*SERIES_BY_SIGNAL, None)]))
    all_series = [*SERIES_BY_SIGNAL.values(), Series("No flag", "faint")]
    return Figure(
        "Flags per day",
        "New cases, by their main flag. Those with no flag were unreadable, reported, sampled or had a watch term.",
        [TableColumn("Day", "text"), *(TableColumn(series.title) for series in all_series)],
        [(day, *counts) for day, counts in days] if any(any(counts) for _, counts in days) else [],
        DailyChart(all_series, days),
        "No cases were opened in this period.",
    )


def _count_open_cases_by_target(db: Session, actor: Actor) -> dict[str, LaneCount]:
    queue_counts = get_queue_counts(db, actor)
    counts_by_lane: dict[str, LaneCount] = {counts.lane: counts for counts in queue_counts.lanes}
    review_counts, possible_risks = counts_by_lane[Lane.REVIEW], queue_counts.possible_risks
    select_oldest = (
        select(Case.opened_at)
        .filter_by(lane=Lane.REVIEW, live=True, status=CaseStatus.OPEN)
        .where(Case.flag.is_distinct_from(SUICIDE))
        .order_by(Case.opened_at)
        .limit(1)
    )
    counts_by_lane[Lane.REVIEW] = replace(
        review_counts,
        waiting=review_counts.waiting - possible_risks.waiting,
        backlog=review_counts.backlog - possible_risks.backlog,
        oldest=db.scalar(select_oldest),
    )
    return counts_by_lane | {POSSIBLE_RISK: possible_risks}
