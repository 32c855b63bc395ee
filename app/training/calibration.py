"""Fits a quantized model's class probabilities, thresholds and first-stage margin on validation rows."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from app.classifier.first_stage import compute_flagging_logits, compute_margin, is_eligible
from app.classifier.heads import FloatArray, Heads, compute_sigmoid
from app.classifier.labels import POSSIBLE_RISK
from app.classifier.lanes import build_verdict
from app.classifier.model import Classifier, count_tokens_by_language, encode_windows
from app.classifier.model_directory import HEADS_FILE, NGRAM_FILE, ModelConfig, load_classifier
from app.classifier.parallel import map_parallel
from app.classifier.verdict import Verdict
from app.classifier.windows import Window
from app.training.class_calibration import compute_prior_weights, fit_class_blend, fit_ngram_model
from app.training.datasets import Datasets, Row
from app.training.recipe import Recipe, ThresholdConfig
from app.training.signal_refit import FOLD_COUNT, refit_signal
from app.training.targets import TARGETS

# A validation dataset with fewer rows fits nothing: class logits stay as trained, and a threshold stays at 0.5.
MIN_VALIDATION_ROWS = 100
_MIN_THRESHOLD, _MAX_THRESHOLD = 0.01, 0.99


@dataclass(frozen=True)
class _EncodedPost:
    windows: list[Window]
    embeddings: FloatArray
    token_counts: FloatArray
    first_stage_logits: FloatArray | None  # By window. None if the first stage may not clear this post.


@dataclass(frozen=True)
class CalibrationResult:
    unfitted_thresholds: list[str]
    is_margin_unfitted: bool  # True if the first stage's margin rests on too few flagged posts.
    verdicts: dict[str, Verdict]  # The full model's, by validation text.
    first_stage_texts: set[str]  # The validation texts that the first stage clears.


def calibrate_model(model_directory: Path, recipe: Recipe, datasets: Datasets) -> CalibrationResult:
    """Rewrite the heads, n-gram model and config in `model_directory`."""
    classifier, config = load_classifier(str(model_directory)), recipe.calibration
    heads = classifier.heads
    inverse_temperatures = dict(zip(heads.signals, heads.pooling_inverse_temperatures, strict=True))
    inverse_temperatures |= config.pooling_inverse_temperatures
    heads = replace(heads, pooling_inverse_temperatures=np.array([inverse_temperatures[s] for s in heads.signals]))
    classifier = replace(classifier, heads=heads)

    validation_rows = {name: datasets.validation[name] for name in config.list_validation_datasets()}
    texts = list(dict.fromkeys(row.text for rows in validation_rows.values() for row in rows))
    encoded_posts = map_parallel(lambda text: _encode_post(classifier, text), texts)
    posts = dict(zip(texts, tqdm(encoded_posts, "Calibrating", len(texts), unit="post", mininterval=10), strict=True))

    classifier = _calibrate_classes(classifier, recipe, datasets, posts)
    classifier, logits = _refit_signals(classifier, recipe, datasets, posts)

    thresholds, unfitted_thresholds = {}, []
    for name in (*heads.signals, POSSIBLE_RISK):
        output_index = heads.outputs.index("risk" if name == POSSIBLE_RISK else name)
        probabilities = {
            dataset: compute_sigmoid(np.array([logits[row.text][output_index] for row in rows]))
            for dataset, rows in validation_rows.items()
            if len(rows) >= MIN_VALIDATION_ROWS
        }
        if name in config.thresholds and (threshold := fit_threshold(config.thresholds[name], probabilities)):
            thresholds[name] = threshold
        elif name != POSSIBLE_RISK:
            thresholds[name] = 0.5
            unfitted_thresholds.append(name)
    verdicts = {text: build_verdict(logits[text], heads.signals, thresholds) for text in texts}

    flagging_logits = compute_flagging_logits(heads.signals, thresholds)
    margins = {
        text: _compute_post_margin(classifier.heads, post, flagging_logits, is_flagged=bool(verdicts[text].flag))
        for text, post in posts.items()
    }
    min_margin, flagged_count = 0.0, 0
    for name, max_loss in config.max_first_stage_loss.items():
        flagged_margins = [margins[row.text] for row in validation_rows[name] if verdicts[row.text].flag]
        min_margin = max(min_margin, fit_first_stage_margin(flagged_margins, max_loss))
        flagged_count += len(flagged_margins)

    (model_directory / HEADS_FILE).write_bytes(classifier.heads.to_json())
    classifier.ngram_model.save(model_directory / NGRAM_FILE)
    ModelConfig(
        window_tokens=classifier.splitter.max_tokens,
        thresholds=thresholds,
        languages=tuple(recipe.languages),
        first_stage_margin=min_margin if classifier.first_stage else None,
    ).save(model_directory)
    return CalibrationResult(
        unfitted_thresholds=unfitted_thresholds,
        is_margin_unfitted=classifier.first_stage is not None and flagged_count < MIN_VALIDATION_ROWS,
        verdicts=verdicts,
        first_stage_texts={text for text in texts if margins[text] > min_margin},
    )


def fit_threshold(config: ThresholdConfig, probabilities: Mapping[str, FloatArray]) -> float | None:
    """Return the lowest threshold that meets every `max_rate`, lowered if a `min_rate` requires it.

    `probabilities` is by dataset. Returns None if it has no dataset of `max_rate`.
    """
    lower_bounds = [
        np.floor(np.quantile(probabilities[name], 1 - rate, method="higher") * 1000 + 1) / 1000
        for name, rate in config.max_rate.items()
        if name in probabilities
    ]
    upper_bounds = [
        np.floor(np.quantile(probabilities[name], 1 - rate, method="lower") * 1000) / 1000
        for name, rate in config.min_rate.items()
        if name in probabilities
    ]
    if not lower_bounds:
        return None
    return float(np.clip(min([max(lower_bounds), *upper_bounds]), _MIN_THRESHOLD, _MAX_THRESHOLD))


def fit_first_stage_margin(flagged_margins: list[float], max_loss: float) -> float:
    """Return the lowest margin, at least 0, that at most the fraction `max_loss` of `flagged_margins` exceeds."""
    margins = [*sorted(flagged_margins, reverse=True), 0]
    return float(np.ceil(max(margins[int(max_loss * len(flagged_margins))], 0) * 100) / 100)


def _encode_post(classifier: Classifier, text: str) -> _EncodedPost:
    windows, first_stage_logits = classifier.splitter.split(text), None
    if classifier.first_stage and is_eligible(count_tokens_by_language(text, windows)):
        first_stage_logits = encode_windows(classifier.first_stage.encoder, windows)[0]
    return _EncodedPost(windows, *classifier.embed_windows(windows), first_stage_logits)


def _compute_post_margin(heads: Heads, post: _EncodedPost, flagging_logits: FloatArray, *, is_flagged: bool) -> float:
    """Return the `min_margin` below which the first stage clears every window that decides the post's verdict.

    For a flagged post, those are the windows that the encoder flags by themselves, or else its highest-scoring one.
    """
    if post.first_stage_logits is None:
        return -np.inf
    margins = np.array([compute_margin(logits, flagging_logits) for logits in post.first_stage_logits])
    if is_flagged:
        window_logits = post.embeddings @ heads.weights.T + heads.bias
        encoder_margins = np.array([compute_margin(logits, flagging_logits) for logits in window_logits])
        margins = margins[encoder_margins <= max(0, encoder_margins.min())]
    return float(margins.min())


def _refit_signals(
    classifier: Classifier, recipe: Recipe, datasets: Datasets, posts: Mapping[str, _EncodedPost]
) -> tuple[Classifier, dict[str, FloatArray]]:
    """Return the classifier with the mean of the folds' heads, and each post's logits from the fold that omits it."""
    # Reversed, so that the fold is independent of the hash that selects validation rows.
    folds = np.array([zlib.crc32(text.encode()[::-1]) % FOLD_COUNT for text in posts])
    index_by_text = {text: index for index, text in enumerate(posts)}
    heads = classifier.heads
    fold_weights, fold_biases = np.stack([heads.weights] * FOLD_COUNT), np.stack([heads.bias] * FOLD_COUNT)
    for signal, dataset_weights in recipe.calibration.signal_datasets.items():
        targets, weights = np.zeros(len(posts)), np.zeros(len(posts))
        for name, weight in dataset_weights.items():
            for row in datasets.validation[name]:
                if signal in TARGETS[row.label].signals and signal not in row.unknown_signals:
                    targets[index_by_text[row.text]] = TARGETS[row.label].signals[signal]
                    weights[index_by_text[row.text]] = weight
        if signal in heads.signals and np.count_nonzero(weights) >= MIN_VALIDATION_ROWS:
            embeddings, output_index = [post.embeddings for post in posts.values()], heads.outputs.index(signal)
            for fold, fitted in enumerate(refit_signal(heads, signal, embeddings, targets, weights, folds)):
                fold_weights[fold, output_index] = fitted.weights[output_index]
                fold_biases[fold, output_index] = fitted.bias[output_index]
    fold_classifiers = [
        replace(classifier, heads=replace(heads, weights=weights, bias=bias))
        for weights, bias in zip(fold_weights, fold_biases, strict=True)
    ]
    logits = {
        text: fold_classifiers[fold].compute_logits(post.windows, post.embeddings)
        for fold, (text, post) in zip(folds, posts.items(), strict=True)
    }
    mean_heads = replace(heads, weights=fold_weights.mean(axis=0), bias=fold_biases.mean(axis=0))
    return replace(classifier, heads=mean_heads), logits


def _calibrate_classes(
    classifier: Classifier, recipe: Recipe, datasets: Datasets, posts: Mapping[str, _EncodedPost]
) -> Classifier:
    config = recipe.calibration
    validation_posts: list[_EncodedPost] = []
    labels: list[str] = []
    row_weights: list[float] = []
    for name, dataset_weight in config.class_datasets.items():
        texts, dataset_labels = list_class_labels(datasets.validation[name])
        validation_posts += [posts[text] for text in texts]
        labels += dataset_labels
        row_weights += list(dataset_weight * compute_prior_weights(dataset_labels, config.class_priors))
    if len(labels) < MIN_VALIDATION_ROWS:
        return classifier

    train_windows: list[list[Window]] = []
    train_labels: list[str] = []
    train_weights: list[float] = []
    for name in config.ngram_datasets:
        texts, dataset_labels = list_class_labels(datasets.train[name])
        train_windows += map(classifier.splitter.split, texts)
        train_labels += dataset_labels
        train_weights += [recipe.datasets[name].class_weight] * len(texts)
    ngram_model = fit_ngram_model(train_windows, train_labels, train_weights)
    heads, ngram_model = fit_class_blend(
        classifier.heads,
        ngram_model,
        np.array([np.average(post.embeddings, axis=0, weights=post.token_counts) for post in validation_posts]),
        np.array([ngram_model.compute_logit_offsets(post.windows) for post in validation_posts]),
        labels,
        np.array(row_weights),
    )
    return replace(classifier, heads=heads, ngram_model=ngram_model)


def list_class_labels(rows: list[Row]) -> tuple[list[str], list[str]]:
    """Return the texts of the rows whose label implies one of the ten classes, and that class for each."""
    pairs = [(row.text, label) for row in rows if (label := TARGETS[row.label].class_label)]
    return [text for text, _ in pairs], [label for _, label in pairs]
