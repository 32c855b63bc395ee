"""The time to compute one post's highlights, and that of stock SHAP on BERT-base, which needs the torch extra."""

import time
from pathlib import Path

import click

from app.classifier.model_directory import load_classifier
from app.core.settings import get_settings
from app.explainer.highlights import compute_highlights
from app.explainer.summary import select_flag_to_explain
from benchmarks.screening.results import load_results, results_option, save_result
from benchmarks.screening.samples import kinds_option, posts_argument, sample_texts, select_length_quantiles

_WARM_UP_POST = "Warm up."


@click.command("highlights")
@posts_argument
@kinds_option
@click.option("--count", default=40, help="Posts of each kind, in addition to those that the baseline was timed on.")
@results_option
def benchmark_highlights(posts_path: Path, kinds: list[str], count: int, results_path: Path) -> None:
    """Measure the seconds per post of `compute_highlights`, excluding loading. Run `highlights-baseline` first."""
    for kind in kinds:
        texts = sample_texts(posts_path, kind, exclude_harmless=True)
        baseline_count = len(load_results(results_path).get(f"highlights/{kind}/stock", {}).get("seconds", []))
        save_result(
            results_path,
            f"highlights/{kind}/screener",
            paired_seconds=_time_highlights(select_length_quantiles(texts, baseline_count)),
            seconds=_time_highlights(select_length_quantiles(texts, count)),
        )


@click.command("highlights-baseline")
@posts_argument
@kinds_option
@click.option("--count", default=3, help="Posts of each kind. Each takes about a minute.")
@results_option
def benchmark_highlights_baseline(posts_path: Path, kinds: list[str], count: int, results_path: Path) -> None:
    """Measure the seconds per post of stock `shap.Explainer` on the BERT-base pipeline, excluding loading."""
    import shap

    from benchmarks.screening.bert_base import build_pipeline

    explainer = shap.Explainer(build_pipeline(), silent=True)
    explainer([_WARM_UP_POST])
    for kind in kinds:
        seconds = []
        for text in select_length_quantiles(sample_texts(posts_path, kind, exclude_harmless=True), count):
            start = time.perf_counter()
            explainer([text])
            seconds.append(time.perf_counter() - start)
        save_result(results_path, f"highlights/{kind}/stock", seconds=seconds)


def _time_highlights(texts: list[str]) -> list[float]:
    flags = [select_flag_to_explain(verdict) for verdict in load_classifier(get_settings().model).screen_many(texts)]
    classifier = load_classifier(get_settings().model)  # A second instance, whose window cache is empty.
    compute_highlights(classifier, _WARM_UP_POST, "suicide")
    seconds = []
    for text, flag in zip(texts, flags, strict=True):
        start = time.perf_counter()
        compute_highlights(classifier, text, flag)
        seconds.append(round(time.perf_counter() - start, 4))
    return seconds
