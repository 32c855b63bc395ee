"""Metrics for classes and for probabilities, shared by every report."""

from dataclasses import dataclass

import numpy as np
from sklearn import metrics

from app.classifier.heads import FloatArray

_CURVE_POINT_COUNT = 200
_CALIBRATION_BIN_COUNT = 10


@dataclass(frozen=True)
class Curves:
    auc: float
    auprc: float
    calibration_error: float
    precision_by_recall: list[tuple[float, float]]
    share_by_probability: list[tuple[float, float]]  # The reliability curve: the positive rate in each bin.


def compute_class_metrics(confusion: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return precision, recall and F1 for one or many confusion matrices. Extra columns are predictions of no class."""
    true_positives = np.diagonal(confusion, axis1=-2, axis2=-1)
    actual_counts = confusion.sum(axis=-1)
    predicted_counts = confusion.sum(axis=-2)[..., : true_positives.shape[-1]]
    return (
        compute_ratio(true_positives, predicted_counts),
        compute_ratio(true_positives, actual_counts),
        compute_ratio(2 * true_positives, predicted_counts + actual_counts),
    )


def compute_ratio(numerator: FloatArray | float, denominator: FloatArray | float) -> FloatArray:
    """Divide, treating a denominator of 0 as 1."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, 1))


def compute_curves(y_true: FloatArray, probabilities: FloatArray, weights: FloatArray | None = None) -> Curves | None:
    """Return None unless `y_true` has both ones and zeros."""
    if len(set(y_true)) < 2:
        return None
    weights = np.ones(len(y_true)) if weights is None else weights
    precision, recall, _ = metrics.precision_recall_curve(y_true, probabilities, sample_weight=weights)
    point_indices = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINT_COUNT).astype(int))
    bins = np.minimum(probabilities * _CALIBRATION_BIN_COUNT, _CALIBRATION_BIN_COUNT - 1).astype(int)
    totals, expected, observed = (
        np.bincount(bins, weights * values).astype(float) for values in (1, probabilities, y_true)
    )
    reliability = np.column_stack([compute_ratio(expected, totals), compute_ratio(observed, totals)])
    return Curves(
        auc=float(metrics.roc_auc_score(y_true, probabilities, sample_weight=weights)),
        auprc=float(metrics.average_precision_score(y_true, probabilities, sample_weight=weights)),
        calibration_error=float(abs(expected - observed).sum() / totals.sum()),
        precision_by_recall=_to_points(np.column_stack([recall, precision])[point_indices]),
        share_by_probability=_to_points(reliability[totals > 0]),
    )


def _to_points(coordinates: FloatArray) -> list[tuple[float, float]]:
    return [(x, y) for x, y in coordinates.round(4).tolist()]
