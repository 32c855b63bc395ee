"""The throughput of `screener score`, of BERT-base and of another installation. BERT-base needs the torch extra."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click

from benchmarks.common import print_table
from benchmarks.screening.results import results_option, save_result
from benchmarks.screening.samples import (
    kinds_option,
    posts_argument,
    sample_texts,
    select_length_quantiles,
    write_posts,
)

_CLI_COMMAND = (sys.executable, "-m", "app")
_HARMLESS_POST = "We walked to the lake this morning and had lunch there."


def time_score_command(texts: list[str], command: Sequence[str] = _CLI_COMMAND) -> float:
    """Return the seconds from the start of `command score` to its exit, with its bundled model and default settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SCREENER_")}
    with TemporaryDirectory() as directory:  # It has no .env file and no database.
        posts_path = write_posts(Path(directory, "posts.jsonl"), texts)
        start = time.perf_counter()
        output = subprocess.check_output(
            [*command, "score", posts_path], cwd=directory, env=environment | {"SCREENER_DATA_DIR": directory}
        )
        seconds = time.perf_counter() - start
    if (line_count := output.count(b"\n")) != len(texts):
        raise click.ClickException(f"{' '.join(command)} printed {line_count} lines for {len(texts)} posts.")
    return seconds


def time_startup() -> float:
    return median(time_score_command([_HARMLESS_POST]) for _ in range(5))


def _time_scorer(score_texts: Callable[[list[str]], object], texts: list[str]) -> float:
    score_texts([_HARMLESS_POST] * 2)  # The first call is slower.
    start = time.perf_counter()
    score_texts(texts)
    return time.perf_counter() - start


@click.command("score")
@posts_argument
@kinds_option
@click.option("--count", type=click.IntRange(1), help="Posts of each kind. Default: all.")
@results_option
def benchmark_score(posts_path: Path, kinds: list[str], count: int | None, results_path: Path) -> None:
    """Measure the posts per second of `screener score`, including start-up, and its time on one post."""
    save_result(results_path, "score/startup", seconds=time_startup())
    for kind in kinds:
        texts = sample_texts(posts_path, kind, count)
        rate = len(texts) / time_score_command(texts)
        save_result(results_path, f"score/{kind}/screener", post_count=len(texts), rate=rate)


@click.command("score-baseline")
@posts_argument
@kinds_option
@click.option("--count", default=192, help="Posts of each kind.")
@results_option
def benchmark_score_baseline(posts_path: Path, kinds: list[str], count: int, results_path: Path) -> None:
    """Measure the posts per second of BERT-base, in the transformers pipeline and as int8 ONNX, excluding loading."""
    from benchmarks.screening.bert_base import build_int8_scorer, build_pipeline_scorer

    for name, score_texts in {"pipeline": build_pipeline_scorer(), "int8": build_int8_scorer()}.items():
        for kind in kinds:
            texts = sample_texts(posts_path, kind, count)
            rate = len(texts) / _time_scorer(score_texts, texts)
            save_result(results_path, f"score/{kind}/{name}", post_count=len(texts), rate=rate)


@click.command("compare")
@posts_argument
@click.option(
    "--other-screener",
    type=click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True),
    help="The `screener` executable of another installation, such as the last release.",
)
@click.option("--count", type=click.IntRange(1), help="Posts for each `screener`. Default: all.")
@click.option("--baseline-count", type=click.IntRange(1), default=192, help="Posts for BERT-base, of all lengths.")
@click.option("--rounds", "round_count", type=click.IntRange(1), default=3, help="The median round is reported.")
def compare_scorers(
    posts_path: Path, other_screener: str | None, count: int | None, baseline_count: int, round_count: int
) -> None:
    """Time `screener score`, another installation and the BERT-base pipeline in alternation, and print a table.

    The time of each `screener` includes start-up. That of BERT-base excludes loading.
    """
    from benchmarks.screening.bert_base import build_pipeline_scorer

    texts = sample_texts(posts_path, "all", count)
    # Keep the shuffled order: batches sorted by length would have less padding than those of a real feed.
    baseline_texts = sorted(select_length_quantiles(texts, min(baseline_count, len(texts))), key=texts.index)
    score_texts = build_pipeline_scorer()
    timers = {"`screener score`": (len(texts), lambda: time_score_command(texts))}
    if other_screener:
        timers["Other installation"] = (len(texts), lambda: time_score_command(texts, [other_screener]))
    timers["BERT-base pipeline"] = (len(baseline_texts), lambda: _time_scorer(score_texts, baseline_texts))
    rates: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(round_count):
        for name, (post_count, time_scorer) in timers.items():
            rates[name].append(post_count / time_scorer())
    screener_rate = median(rates["`screener score`"])
    print_table(
        ["Scorer", "Posts", "Posts per second", "Slowest round", "Fastest round", "Speed-up of `screener score`"],
        [
            [name, timers[name][0], median(values), min(values), max(values), f"{screener_rate / median(values):.1f}x"]
            for name, values in rates.items()
        ],
    )
