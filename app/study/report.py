"""Formats the study as Markdown tables, and as one HTML file that holds no post."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from app.study.agreement import Agreement
from app.study.class_words import analyze_class_words
from app.study.entries import BALANCING_TITLES
from app.study.metrics import RESAMPLE_COUNT, Estimate, TableRow
from app.study.preparation import StudyData, group_by_class
from app.training.report import write_html_report


def format_class_counts(data: StudyData) -> str:
    counts_by_step = data.count_classes()
    rows = [
        [label, *(f"{counts[label]:,}" for counts in counts_by_step.values())]
        for label in group_by_class(data.distinct_examples)
    ]
    total_row = ["All", *(f"{counts.total():,}" for counts in counts_by_step.values())]
    return _format_markdown(["Class", *counts_by_step], [*rows, total_row])


def format_table(rows: list[TableRow]) -> str:
    cells = [
        [
            row.title,
            _format_estimate(row.overall["Accuracy"]),
            _format_estimate(row.overall["Macro F1"]),
            f"{row.suicide_curves.auprc:.3f}" if row.suicide_curves else "",
            "{:.2f}, {:.2f}".format(*row.published) if row.published else "",
            "; ".join(row.notes),
        ]
        for row in rows
    ]
    return _format_markdown(["Model", "Accuracy", "Macro F1", "Suicide AUPRC", "In the paper", "Notes"], cells)


def write_study_report(
    data: StudyData, rows: list[TableRow], agreements: list[Agreement], paper_mix: bool, output_directory: Path
) -> Path:
    rows_by_model = defaultdict(list)
    for row in rows:
        rows_by_model[row.entry.name, row.entry.base].append(row)
    return write_html_report(
        output_directory,
        "study/report.html",
        rows=rows,
        best_row=max(rows, key=lambda row: row.overall["Macro F1"].value),
        balancing_groups=[group for group in rows_by_model.values() if group[0].entry.balancing and len(group) > 1],
        balancing_titles=BALANCING_TITLES,
        counts_by_step=data.count_classes(),
        classes=list(group_by_class(data.distinct_examples)),
        class_words=analyze_class_words(group_by_class(data.train["downsampled"])),
        agreements=agreements,
        paper_mix=paper_mix,
        resample_count=RESAMPLE_COUNT,
    )


def _format_estimate(estimate: Estimate) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(*estimate)


def _format_markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines)
