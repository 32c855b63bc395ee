"""Computes each result's metrics at given class priors, with bootstrap confidence intervals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.classifier.heads import FloatArray
from app.classifier.labels import BULLYING, LABELS, SUICIDE
from app.study.entries import BALANCING_TITLES, MODEL_TITLES, Entry
from app.study.paper import PUBLISHED_METRICS
from app.study.results import Result
from app.training.metrics import Curves, compute_class_metrics, compute_curves, compute_ratio

RESAMPLE_COUNT = 1000

_UNMAPPED_COLUMN = len(LABELS)  # The last column of a confusion matrix counts predictions of no class.
_IS_BULLYING = np.isin(LABELS, BULLYING)


class Estimate(NamedTuple):
    """A value and its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class TableRow:
    entry: Entry
    title: str
    notes: list[str]
    published: tuple[float, float] | None  # The paper's accuracy and macro F1.
    overall: dict[str, Estimate]
    classes: dict[str, dict[str, Estimate]]  # By metric, then by label.
    confusion: dict[str, list[int]]  # Unweighted post counts, by true label.
    false_bullying_rate: float  # The fraction of the other six classes' posts that are predicted as bullying.
    missed_bullying_rate: float  # The fraction of bullying posts that are predicted as one of the other six.
    suicide_curves: Curves | None


def build_table(results: list[Result], class_priors: Mapping[str, float]) -> list[TableRow]:
    return [row for result in sorted(results, key=_get_sort_key) for row in _iter_rows(result, class_priors)]


def _get_sort_key(result: Result) -> tuple[int, str, int]:
    entry = result.entry
    balancing_index = list(BALANCING_TITLES).index(entry.balancing or "full")
    return list(MODEL_TITLES).index(entry.model), entry.base or "", balancing_index


def _iter_rows(result: Result, class_priors: Mapping[str, float]) -> Iterator[TableRow]:
    """Yield one row or, for a zero-shot result, one with and one without its unmappable answers."""
    entry, predictions = result.entry, result.predictions
    y_true = np.array([LABELS.index(label) for label in result.y_true])
    y_pred = np.array([LABELS.index(label) if label else _UNMAPPED_COLUMN for label in predictions.labels])
    confusion = np.zeros((len(LABELS), len(LABELS) + 1))
    np.add.at(confusion, (y_true, y_pred), 1)
    class_counts = confusion.sum(axis=1)
    class_weights = compute_ratio(np.array([class_priors.get(label, 0) for label in LABELS], dtype=float), class_counts)
    matrices = _sample_confusion_matrices(confusion) * class_weights[:, None]
    index_by_label = {label: index for index, label in enumerate(LABELS) if class_counts[index]}
    suicide_curves = None
    if predictions.suicide_probabilities:
        is_suicide = 1.0 * (y_true == LABELS.index(SUICIDE))
        suicide_curves = compute_curves(is_suicide, np.array(predictions.suicide_probabilities), class_weights[y_true])

    matrices_by_title, notes = {entry.title: matrices}, result.notes
    if entry.model == "zero-shot":
        matrices_by_title = {
            f"{entry.title}, unmappable answers as errors": matrices,
            f"{entry.title}, unmappable answers left out as in the paper": matrices[..., :_UNMAPPED_COLUMN],
        }
        causes = "".join(f", {count:,} {cause}" for cause, count in sorted(predictions.unmapped_counts.items()))
        notes = [*notes, f"{np.mean(y_pred == _UNMAPPED_COLUMN):.1%} of answers unmappable{causes}"]
    for title, row_matrices in matrices_by_title.items():
        class_metrics = zip(("Precision", "Recall", "F1"), compute_class_metrics(row_matrices), strict=True)
        yield TableRow(
            entry=entry,
            title=title,
            notes=notes,
            published=_get_published_metrics(entry),
            overall=_compute_overall_metrics(row_matrices),
            classes={
                metric: {label: _build_estimate(values[:, index]) for label, index in index_by_label.items()}
                for metric, values in class_metrics
            },
            confusion={label: confusion[index].astype(int).tolist() for label, index in index_by_label.items()},
            false_bullying_rate=_compute_cross_domain_rate(row_matrices[0], ~_IS_BULLYING),
            missed_bullying_rate=_compute_cross_domain_rate(row_matrices[0], _IS_BULLYING),
            suicide_curves=suicide_curves,
        )


def _sample_confusion_matrices(confusion: FloatArray) -> FloatArray:
    """Return `confusion`, then its bootstrap resamples. Resampling a class is a multinomial draw from its row."""
    class_counts = confusion.sum(axis=1)
    probabilities = compute_ratio(confusion, class_counts[:, None])
    shape = RESAMPLE_COUNT, len(LABELS)
    resamples = np.random.default_rng(0).multinomial(class_counts.astype(int), probabilities, shape)
    return np.concatenate([confusion[None], resamples]).astype(float)


def _compute_overall_metrics(matrices: FloatArray) -> dict[str, Estimate]:
    precision, recall, f1 = compute_class_metrics(matrices)
    support = matrices.sum(axis=-1)
    is_present = np.sign(support)

    def estimate_mean(values: FloatArray, weights: FloatArray) -> Estimate:
        return _build_estimate(compute_ratio((values * weights).sum(axis=1), weights.sum(axis=1)))

    return {
        "Accuracy": estimate_mean(recall, support),
        "Macro F1": estimate_mean(f1, is_present),
        "Weighted F1": estimate_mean(f1, support),
        "Macro precision": estimate_mean(precision, is_present),
        "Macro recall": estimate_mean(recall, is_present),
    }


def _build_estimate(values: FloatArray) -> Estimate:
    """`values[0]` is from the test set, and the others are from its resamples."""
    return Estimate(float(values[0]), *np.quantile(values[1:], [0.025, 0.975]).tolist())


def _compute_cross_domain_rate(matrix: FloatArray, is_in_domain: NDArray[np.bool_]) -> float:
    """Return the fraction of the domain's posts that are predicted as a class outside it."""
    domain_rows = matrix[is_in_domain]
    return float(compute_ratio(domain_rows[:, :_UNMAPPED_COLUMN][:, ~is_in_domain].sum(), domain_rows.sum()))


def _get_published_metrics(entry: Entry) -> tuple[float, float] | None:
    name = entry.base if entry.model == "fine-tuned" else entry.model
    return PUBLISHED_METRICS.get(name or "", {}).get(entry.balancing or "")
