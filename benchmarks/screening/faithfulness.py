"""Measures whether the highlights are the words that the model relied on, by deleting them."""

import random
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import click
import numpy as np

from app.classifier.heads import FloatArray
from app.classifier.model import Classifier
from app.classifier.model_directory import load_classifier
from app.classifier.parallel import map_parallel
from app.core.settings import get_settings
from app.explainer.highlights import compute_highlights
from benchmarks.screening.results import results_option, save_result
from benchmarks.screening.samples import kinds_option, posts_argument, sample_texts

_WORD = re.compile(r"\S+")
_DELETED_FRACTION = 1 / 5
_STOCK_EVALUATIONS = 500


def compute_log_odds(classifier: Classifier, texts: Iterable[str], flag: str) -> FloatArray:
    windows_by_text = map(classifier.splitter.split, texts)
    return np.array(list(map_parallel(lambda windows: classifier.compute_log_odds(windows, flag), windows_by_text)))


def compute_deletion_drop(classifier: Classifier, text: str, flag: str, word_scores: Sequence[float]) -> float:
    """Return the decrease in log-odds when the top-scoring words are deleted. A word that scores -inf is kept."""
    words = list(_WORD.finditer(text))
    deleted_count = max(1, round(len(words) * _DELETED_FRACTION))
    top_indices = np.argsort(-np.array(word_scores), kind="stable")[:deleted_count]
    deleted_offsets = {words[index].start() for index in top_indices if word_scores[index] > -np.inf}
    remainder = _WORD.sub(lambda word: "" if word.start() in deleted_offsets else word[0], text)
    before, after = compute_log_odds(classifier, [text, remainder], flag)
    return float(before - after)


def score_words_by_highlights(classifier: Classifier, text: str, flag: str) -> list[float]:
    """Use only what a moderator sees: a phrase's weight is divided equally among its words, and others get -inf."""
    spans = [word.span() for word in _WORD.finditer(text)]
    word_scores = [-np.inf] * len(spans)
    for highlight in compute_highlights(classifier, text, flag):
        indices = [
            index for index, (start, end) in enumerate(spans) if start < highlight["end"] and end > highlight["start"]
        ]
        for index in indices:
            word_scores[index] = highlight["weight"] / len(indices)
    return word_scores


def score_words_by_stock_shap(classifier: Classifier, text: str, flag: str) -> list[float]:
    import shap

    explainer = shap.Explainer(
        lambda texts: compute_log_odds(classifier, texts.tolist(), flag), shap.maskers.Text(r"\s+"), silent=True
    )
    return list(explainer([text], max_evals=_STOCK_EVALUATIONS).values[0])


def score_words_randomly(_classifier: Classifier, text: str, _flag: str) -> list[float]:
    rng = random.Random(text)
    return [rng.random() for _ in text.split()]


@click.command("faithfulness")
@posts_argument
@kinds_option
@click.option("--count", default=16, help="Flagged posts of each kind. Stock SHAP takes seconds on each.")
@results_option
def measure_faithfulness(posts_path: Path, kinds: list[str], count: int, results_path: Path) -> None:
    """Measure the drop in log-odds when the top fifth of words is deleted, by highlights, stock SHAP and at random."""
    classifier = load_classifier(get_settings().model)
    methods = {
        "screener": score_words_by_highlights,
        "stock": score_words_by_stock_shap,
        "random": score_words_randomly,
    }
    for kind in kinds:
        texts = map(str.strip, sample_texts(posts_path, kind, exclude_harmless=True))
        flagged_posts = list(islice(((text, flag) for text in texts if (flag := classifier.screen(text).flag)), count))
        drops = {
            name: [
                round(compute_deletion_drop(classifier, text, flag, score_words(classifier, text, flag)), 2)
                for text, flag in flagged_posts
            ]
            for name, score_words in methods.items()
        }
        save_result(results_path, f"faithfulness/{kind}", model=classifier.version, **drops)
