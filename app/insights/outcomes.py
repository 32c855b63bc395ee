"""Figures that compare decisions with flags, and with second reviews."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from app.classifier.labels import FLAGS, NONE, SHORT_TITLES, SIGNAL_BY_FLAG
from app.insights.schemas import (
    SERIES_BY_SIGNAL,
    Bar,
    BarChart,
    Figure,
    ScatterChart,
    ScatterPoint,
    Series,
    TableColumn,
    format_precise_percent,
)
from app.insights.statistics import compute_agreement
from app.review.enums import DecisionAction
from app.rollups.measures import CONFIDENCE_BAND_COUNT, CONFIDENCE_SCALE, Measure, MeasureCounts

_MAX_RECATEGORIZATION_BARS = 8
_SERIES_BY_ACTION = {
    DecisionAction.CONFIRM: Series("Confirmed", "main"),
    DecisionAction.RECATEGORIZE: Series("Re-categorized", "second"),
    DecisionAction.DISMISS: Series("Dismissed", "faint"),
}


def build_confirm_rate_by_flag_figure(measures: MeasureCounts) -> Figure:
    counts_by_flag = {flag: Counter[DecisionAction]() for flag in FLAGS}
    for (flag, label), count in _count_by_case_flag_and_label(measures).items():
        counts_by_flag[flag][_infer_action(flag, label)] += count
    groups = {SHORT_TITLES[flag]: action_counts for flag, action_counts in counts_by_flag.items() if action_counts}
    description = "By the flag that each case had when it was decided, whether the model or a moderator raised it."
    return _build_confirm_rate_figure("Confirm rate by flag", description, "Flag", groups)


def build_confirm_rate_by_version_figure(measures: MeasureCounts) -> Figure:
    groups: dict[str, Counter[DecisionAction]] = defaultdict(Counter)
    for (model_flag, label, model_version), count in measures[Measure.OUTCOME].items():
        if model_flag:
            groups[model_version][_infer_action(model_flag, label)] += count
    return _build_confirm_rate_figure(
        "Confirm rate by model version",
        "The model’s own flags. Versions see different posts, so read small differences with care.",
        "Model version",
        dict(sorted(groups.items())),
    )


def build_recategorization_figure(measures: MeasureCounts) -> Figure:
    rows = [
        (SHORT_TITLES[flag], SHORT_TITLES[label], count)
        for (flag, label), count in _count_by_case_flag_and_label(measures).items()
        if _infer_action(flag, label) == DecisionAction.RECATEGORIZE
    ]
    rows.sort(key=lambda row: (-row[2], row))
    bars = [Bar(f"{flag} → {label}", [count], f"{count:,}") for flag, label, count in rows[:_MAX_RECATEGORIZATION_BARS]]
    truncation_notice = " The table has the rest." if len(rows) > len(bars) else ""
    return Figure(
        "Where re-categorized posts went",
        f"From the case’s flag to the moderator’s label.{truncation_notice}",
        [TableColumn("Flagged as", "text"), TableColumn("Decided as", "text"), TableColumn("Posts")],
        rows,
        BarChart([Series("Posts", "second")], bars, max((count for *_, count in rows), default=1)),
        "No post was re-categorized in this period.",
    )


def build_calibration_figure(measures: MeasureCounts) -> Figure:
    totals = Counter[tuple[str, int, str]]()
    for (flag, band_text, name), amount in measures[Measure.CONFIDENCE].items():
        totals[SIGNAL_BY_FLAG[flag], int(band_text), name] += amount
    rows, points = [], []
    for signal, series in SERIES_BY_SIGNAL.items():
        for band in range(CONFIDENCE_BAND_COUNT):
            if case_count := totals[signal, band, "posts"]:
                upheld_count = totals[signal, band, "upheld"]
                mean_confidence = totals[signal, band, "sum"] / CONFIDENCE_SCALE / case_count
                band_title = f"{band / CONFIDENCE_BAND_COUNT:.0%} to {(band + 1) / CONFIDENCE_BAND_COUNT:.0%}"
                rows.append((series.title, band_title, case_count, mean_confidence, upheld_count / case_count))
                caption = (
                    f"{series.title}: {upheld_count:,} of {case_count:,} upheld "
                    f"at {format_precise_percent(mean_confidence)} confidence"
                )
                points.append(ScatterPoint(series, mean_confidence, upheld_count / case_count, case_count, caption))
    plotted_series = list(dict.fromkeys(point.series for point in points))
    return Figure(
        "Calibration",
        "On the diagonal, confidence means what it says; below it, the model is too sure. "
        "A flag is upheld by any label of its kind. Larger marks rest on more cases.",
        [
            TableColumn("Kind of flag", "text"),
            TableColumn("Confidence", "text"),
            TableColumn("Decided"),
            TableColumn("Mean confidence", "fraction"),
            TableColumn("Upheld", "fraction"),
        ],
        rows,
        ScatterChart(plotted_series, points, "The model’s confidence", "Upheld by moderators"),
    )


def build_agreement_figure(measures: MeasureCounts) -> Figure:
    moderator_pairs = {
        (first_label, second_label): count
        for (_, first_label, second_label), count in measures[Measure.SECOND_REVIEW].items()
    }
    model_pairs = Counter[tuple[str, str]]()
    for (model_flag, label, _), count in measures[Measure.OUTCOME].items():
        model_pairs[model_flag or NONE, label] += count
    rows, bars = [], []
    for title, pair_counts in (("Between moderators", moderator_pairs), ("Moderators and the model", model_pairs)):
        if case_count := sum(pair_counts.values()):
            agreement, kappa = compute_agreement(pair_counts)
            rows.append((title, case_count, agreement, kappa))
            kappa_text = "undefined" if kappa is None else f"{kappa:.2f}"
            caption = f"κ {kappa_text} · {format_precise_percent(agreement)} of {case_count:,} the same"
            bars.append(Bar(title, [max(kappa or 0, 0)], caption))
    description = "Cohen’s kappa on the label: 0 is chance and 1 is complete agreement."
    if len({first_label for first_label, _ in moderator_pairs}) == 1:
        description += " Every second review here began with the same label, so their kappa says nothing yet."
    return Figure(
        "Agreement",
        description,
        [
            TableColumn("Between", "text"),
            TableColumn("Cases"),
            TableColumn("Same label", "fraction"),
            TableColumn("Kappa", "decimal"),
        ],
        rows,
        BarChart([Series("Kappa", "main")], bars),
    )


def _count_by_case_flag_and_label(measures: MeasureCounts) -> dict[tuple[str, str], int]:
    """Count the decisions on flagged cases. As in the period report, a manual flag replaces the model's."""
    counts = Counter[tuple[str, str]]()
    for (model_flag, label, _), count in measures[Measure.OUTCOME].items():
        counts[model_flag, label] += count
    for (model_flag, label, manual_flag), count in measures[Measure.MANUAL_OUTCOME].items():
        counts[model_flag, label] -= count
        counts[manual_flag, label] += count
    return {(flag, label): count for (flag, label), count in counts.items() if flag and count}


def _infer_action(flag: str, label: str) -> DecisionAction:
    if label == flag:
        return DecisionAction.CONFIRM
    return DecisionAction.DISMISS if label == NONE else DecisionAction.RECATEGORIZE


def _build_confirm_rate_figure(
    title: str, description: str, group_column_title: str, groups: Mapping[str, Counter[DecisionAction]]
) -> Figure:
    rows, bars = [], []
    for group_title, action_counts in groups.items():
        counts, total = [action_counts[action] for action in _SERIES_BY_ACTION], action_counts.total()
        confirm_rate = action_counts[DecisionAction.CONFIRM] / total
        rows.append((group_title, total, *counts, confirm_rate))
        caption = f"{format_precise_percent(confirm_rate)} of {total:,} confirmed"
        bars.append(Bar(group_title, [count / total for count in counts], caption))
    columns = [
        TableColumn(group_column_title, "text"),
        TableColumn("Decided"),
        *(TableColumn(series.title) for series in _SERIES_BY_ACTION.values()),
        TableColumn("Confirm rate", "fraction"),
    ]
    return Figure(title, description, columns, rows, BarChart(list(_SERIES_BY_ACTION.values()), bars))
