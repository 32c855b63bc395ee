"""Estimates the false negatives among cleared posts, from the decisions on a random sample of them."""

from typing import NamedTuple

from app.classifier.labels import SIGNAL_BY_FLAG, SIGNAL_TITLES
from app.insights.schemas import FLAG_SIGNALS, Bar, BarChart, Figure, Series, TableColumn
from app.insights.statistics import compute_wilson_interval
from app.rollups.measures import Measure, MeasureCounts

_SIGNALS_BY_TITLE = {SIGNAL_TITLES[signal]: {signal} for signal in FLAG_SIGNALS} | {"Any flag": set(FLAG_SIGNALS)}


class _SampleGroup(NamedTuple):
    signal: str | None  # That of the moderator's label. None for a dismissal.
    post_count: int
    weight: float  # The inverse of the sampling probability, which an admin may have changed during the period.


def build_estimated_misses_figure(measures: MeasureCounts) -> Figure:
    cleared_count = measures[Measure.CLEARED].total()
    groups = [
        _SampleGroup(SIGNAL_BY_FLAG.get(label), count, 1 / float(probability))
        for (_, label, probability), count in measures[Measure.SAMPLE].items()
    ]
    rows, bars = [], []
    if groups and cleared_count:
        sample_size, total_weight = sum(group.post_count for group in groups), _sum_weights(groups)
        kish_sample_size = total_weight**2 / sum(group.post_count * group.weight**2 for group in groups)
        for title, signals in _SIGNALS_BY_TITLE.items():
            missed_groups = [group for group in groups if group.signal in signals]
            miss_count = sum(group.post_count for group in missed_groups)
            miss_rate = min(_sum_weights(missed_groups) / total_weight, 1)
            estimate, lower, upper = (
                round(rate * cleared_count)
                for rate in (miss_rate, *compute_wilson_interval(miss_rate, kish_sample_size))
            )
            rows.append((title, cleared_count, sample_size, miss_count, estimate, lower, upper))
            caption = (
                f"about {estimate:,} ({lower:,} to {upper:,})" if miss_count else f"none found (at most {upper:,})"
            )
            bars.append(Bar(title, [estimate], caption, (lower, upper)))
    count_titles = ("Cleared", "Sample decided", "Found in it", "Estimate", "95% from", "95% to")
    return Figure(
        "Estimated misses",
        f"Among {cleared_count:,} cleared posts, judged from a random sample. The line is the 95% interval.",
        [TableColumn("Missed", "text"), *map(TableColumn, count_titles)],
        rows,
        BarChart([Series("Estimate", "second")], bars, max([1, *(row[-1] for row in rows)])),
        "No sampled post has been decided. An admin sets the share of cleared posts to sample, under Review.",
    )


def _sum_weights(groups: list[_SampleGroup]) -> float:
    return sum(group.post_count * group.weight for group in groups)
