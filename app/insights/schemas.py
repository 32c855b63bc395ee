"""The parts of a dashboard figure: a table, which is also its CSV, and a chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar, Literal, NamedTuple

from app.classifier.labels import SIGNAL_TITLES


class TableColumn(NamedTuple):
    title: str
    kind: Literal["text", "count", "fraction", "seconds", "decimal"] = "count"


class Series(NamedTuple):
    title: str
    css_class: str  # Defined in insights.css.


# The signals that raise a flag, in display order. `imminent` only qualifies `risk`.
FLAG_SIGNALS = ("risk", "distress", "abuse", "threat", "victim_report", "eating_disorder")
SERIES_BY_SIGNAL = {signal: Series(SIGNAL_TITLES[signal], signal) for signal in FLAG_SIGNALS}


class Bar(NamedTuple):
    title: str
    values: Sequence[float]  # One for each series.
    caption: str
    interval: tuple[float, float] | None = None
    is_warning: bool = False


@dataclass(frozen=True, slots=True)
class BarChart:
    macro_name: ClassVar[str] = "bar_chart"

    series: Sequence[Series]
    bars: Sequence[Bar]
    axis_maximum: float | None = None  # None if the values are fractions of 1.


@dataclass(frozen=True, slots=True)
class DailyChart:
    """A stacked column for each day."""

    macro_name: ClassVar[str] = "daily_chart"

    series: Sequence[Series]
    days: Sequence[tuple[date, Sequence[int]]]

    @property
    def axis_maximum(self) -> int:
        return round_axis_maximum(max(sum(values) for _, values in self.days))


class ScatterPoint(NamedTuple):
    series: Series
    x: float
    y: float
    case_count: int
    caption: str


@dataclass(frozen=True, slots=True)
class ScatterChart:
    """Both axes run from 0 to 1, and the diagonal is drawn."""

    macro_name: ClassVar[str] = "scatter_chart"

    series: Sequence[Series]
    points: Sequence[ScatterPoint]
    x_title: str
    y_title: str


@dataclass(frozen=True, slots=True)
class Figure:
    title: str
    description: str
    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[Any]]
    chart: BarChart | DailyChart | ScatterChart
    empty_message: str = "No decisions in this period yet."


def round_axis_maximum(value: float) -> int:
    """Round `value` up to an even number with one significant digit, so that the axis midpoint is an integer."""
    magnitude: int = 10 ** (len(str(int(value))) - 1)
    return next(maximum for factor in (1, 2, 4, 6, 8, 10) if (maximum := factor * magnitude) >= max(value, 2))


def format_precise_percent(fraction: float) -> str:
    """Use decimals below 10%, and never round `fraction` to 0% or 100%."""
    if 0 < fraction < 0.001:
        return f"{fraction:.3%}" if fraction >= 0.00001 else "<0.001%"
    if 0 < fraction < 0.1:
        return f"{fraction:.1%}"
    return f"{min(fraction, 0.99) if fraction < 1 else fraction:.0%}"
