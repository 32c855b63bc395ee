"""Prints the saved measurements as Markdown tables."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import StatisticsError, mean
from typing import Any

import click

from benchmarks.common import print_table
from benchmarks.screening.results import load_results, results_option
from benchmarks.screening.samples import WORD_COUNT_RANGES

Results = dict[str, Any]
Row = list[str]


def _build_scoring_row(results: Results, kind: str) -> Row:
    screener, *baselines = (results[f"score/{kind}/{scorer}"] for scorer in ("screener", "pipeline", "int8"))
    rates = [f"{result['rate']:,.1f} ({result['post_count']:,})" for result in (screener, *baselines)]
    return [*rates, *(f"{screener['rate'] / baseline['rate']:.1f}x" for baseline in baselines)]


def _build_highlights_row(results: Results, kind: str) -> Row:
    screener, stock_seconds = results[f"highlights/{kind}/screener"], results[f"highlights/{kind}/stock"]["seconds"]
    return [
        f"{mean(stock_seconds):.1f} ({len(stock_seconds)})",
        f"{mean(screener['paired_seconds']):.3f}",
        f"{mean(stock_seconds) / mean(screener['paired_seconds']):.0f}x",
        f"{mean(screener['seconds']):.3f} ({len(screener['seconds'])})",
    ]


def _build_faithfulness_row(results: Results, kind: str) -> Row:
    drops = results[f"faithfulness/{kind}"]
    means = [f"{mean(drops[method]):.2f}" for method in ("screener", "stock", "random")]
    return [str(len(drops["screener"])), *means, f"{mean(drops['screener']) / mean(drops['stock']):.0%}"]


def _build_upload_row(results: Results, database: str) -> Row:
    result = results[f"upload/{database}"]
    return [
        f"{result['rate']:.1f} ({result['post_count']:,})",
        f"{result['command_rate']:.1f}",
        f"{result['rate'] / result['command_rate']:.0%}",
    ]


def _build_live_posts_row(results: Results, database: str) -> Row:
    result = results[f"behind-batch/{database}"]
    latencies = [" / ".join(f"{value:.2f}" for value in result[key]) for key in ("lane_seconds", "highlight_seconds")]
    return [f"{result['batch_size']:,}", *latencies, f"{result['worker_memory_mb']:.0f}"]


_KINDS = tuple(WORD_COUNT_RANGES)
_DATABASES = ("SQLite", "Postgres")
_TABLES = [
    (_build_scoring_row, _KINDS, "Posts per second (posts)|Screener|Pipeline|Int8|Against pipeline|Against int8"),
    (_build_highlights_row, _KINDS, "Seconds per post (posts)|Stock SHAP|Screener|Speed-up|Screener, more posts"),
    (_build_faithfulness_row, _KINDS, "Drop in log-odds|Posts|Highlights|Stock SHAP|Random words|Fraction of stock"),
    (_build_upload_row, _DATABASES, "Posts per second (posts)|Upload to screened|`screener score`|Fraction"),
    (_build_live_posts_row, _DATABASES, "Median / p95 / max|Batch|Post to lane, s|Opened to highlights, s|Worker, MB"),
]


@click.command("report")
@results_option
def print_report(results_path: Path) -> None:
    """Print a table for each comparison whose sides have all been measured."""
    results = load_results(results_path)
    for build_row, row_names, header in _TABLES:
        if rows := list(_iter_complete_rows(results, build_row, row_names)):
            print_table(header.split("|"), rows)
            print()
    if startup := results.get("score/startup"):
        print(f"`screener score` on one post: {startup['seconds']:.2f} s")


def _iter_complete_rows(
    results: Results, build_row: Callable[[Results, str], Row], row_names: Iterable[str]
) -> Iterator[Row]:
    for name in row_names:
        with suppress(KeyError, StatisticsError):  # One side is missing, or ran before its baseline.
            yield [name.capitalize() if name in _KINDS else name, *build_row(results, name)]
