"""Compares the recent distribution of the model's scores with the earlier one."""

from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy.orm import Session

from app.classifier.labels import SIGNAL_TITLES
from app.insights.schemas import FLAG_SIGNALS, Bar, BarChart, Figure, Series, TableColumn, format_precise_percent
from app.insights.statistics import Proportion, compute_wilson_interval
from app.rollups.measures import SCORE_BAND_EDGES, Measure, MeasureCounts, read_measures

RECENT_DAYS, EARLIER_DAYS = 7, 28
_MIN_POSTS_PER_PERIOD = 100
_CHART_THRESHOLD = 0.5
# Drift must be large as well as significant: with a million posts, even a tiny shift is significant.
_MIN_RATIO, _MIN_DIFFERENCE, _CONFIDENCE = 2, 0.15, 0.99


@dataclass(frozen=True, slots=True)
class ScoreShift:
    """The posts of each period whose probability for `signal` reached `threshold`."""

    signal: str
    threshold: float
    earlier: Proportion
    recent: Proportion

    @property
    def is_drift(self) -> bool:
        if min(self.earlier.total_count, self.recent.total_count) < _MIN_POSTS_PER_PERIOD:
            return False
        lower, higher = sorted([self.earlier, self.recent], key=lambda proportion: proportion.fraction)
        is_large = higher.fraction >= _MIN_RATIO * lower.fraction or higher.fraction - lower.fraction >= _MIN_DIFFERENCE
        _, upper_bound = compute_wilson_interval(lower.fraction, lower.total_count, _CONFIDENCE)
        lower_bound, _ = compute_wilson_interval(higher.fraction, higher.total_count, _CONFIDENCE)
        return is_large and upper_bound < lower_bound


def compute_score_shifts(db: Session, today: date) -> list[ScoreShift]:
    """Return a shift for each threshold of each signal that has scores in both periods."""
    last_earlier_day = today - timedelta(days=RECENT_DAYS)
    earlier = read_measures(db, last_earlier_day - timedelta(days=EARLIER_DAYS - 1), last_earlier_day)
    recent = read_measures(db, last_earlier_day + timedelta(days=1), today)
    shifts = [
        ScoreShift(signal, threshold, _count_scores(earlier, signal, band), _count_scores(recent, signal, band))
        for signal in (*FLAG_SIGNALS, "imminent")
        for band, threshold in enumerate(SCORE_BAND_EDGES, 1)
    ]
    return [shift for shift in shifts if shift.earlier.total_count and shift.recent.total_count]


def select_drifted_shifts(shifts: list[ScoreShift]) -> list[ScoreShift]:
    """Return one shift for each signal that has drifted, preferring the threshold that the chart shows."""
    preferred_last = sorted(shifts, key=lambda shift: shift.threshold == _CHART_THRESHOLD)
    return list({shift.signal: shift for shift in preferred_last if shift.is_drift}.values())


def build_score_distribution_figure(shifts: list[ScoreShift]) -> Figure:
    rows, bars = [], []
    for shift in shifts:
        title, earlier, recent = SIGNAL_TITLES[shift.signal], shift.earlier.fraction, shift.recent.fraction
        rows.append((title, shift.threshold, earlier, recent, "Yes" if shift.is_drift else "No"))
        if shift.threshold == _CHART_THRESHOLD:
            caption = format_precise_percent(recent) + (", drifted" if shift.is_drift else "")
            bars.append(Bar(f"{title}, earlier", [earlier, 0], format_precise_percent(earlier)))
            bars.append(Bar(f"{title}, recent", [0, recent], caption, is_warning=shift.is_drift))
    earlier_series = Series(f"The {EARLIER_DAYS} days before", "faint")
    recent_series = Series(f"Last {RECENT_DAYS} days", "main")
    return Figure(
        "Mix of scores",
        f"The share of posts that score {_CHART_THRESHOLD:.0%} or more, whichever period is chosen above.",
        [
            TableColumn("Score", "text"),
            TableColumn("At least", "fraction"),
            TableColumn(earlier_series.title, "fraction"),
            TableColumn(recent_series.title, "fraction"),
            TableColumn("Drifted", "text"),
        ],
        rows,
        BarChart([earlier_series, recent_series], bars, max((sum(bar.values) for bar in bars), default=0) or 1),
        f"This needs posts from the last {RECENT_DAYS} days and from the {EARLIER_DAYS} days before.",
    )


def _count_scores(measures: MeasureCounts, signal: str, min_band: int) -> Proportion:
    counts_by_band = {int(band): count for (_, name, band), count in measures[Measure.SCORE].items() if name == signal}
    positive_count = sum(count for band, count in counts_by_band.items() if band >= min_band)
    return Proportion(positive_count, sum(counts_by_band.values()))
