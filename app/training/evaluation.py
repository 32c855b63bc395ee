"""Measures how well verdicts agree with labels. The field names are those of `screener model evaluate --json`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from app.classifier.labels import LABELS, SIGNALS, Lane
from app.classifier.verdict import Verdict
from app.training.metrics import Curves, compute_class_metrics, compute_curves
from app.training.targets import TARGETS


@dataclass(frozen=True)
class ClassMetrics:
    precision: float
    recall: float
    f1: float
    posts: int


@dataclass(frozen=True)
class Evaluation:
    model: str
    posts: int
    # These count only the rows labelled with one of the ten classes, and the classes that have rows.
    accuracy: float | None
    macro_f1: float | None
    classes: dict[str, ClassMetrics]
    confusion: dict[str, dict[str, int]]  # By true label, then by predicted label.
    heads: dict[str, Curves]  # By signal.
    lanes: dict[str, dict[str, float]]  # The fraction of each label's posts in each lane.


def evaluate_verdicts(version: str, labels: list[str], verdicts: list[Verdict]) -> Evaluation:
    rows = list(zip(labels, verdicts, strict=True))
    pair_counts = Counter((label, verdict.label) for label, verdict in rows if label in LABELS)
    lane_counts, label_counts = Counter((label, verdict.lane) for label, verdict in rows), Counter(labels)
    matrix = np.array([[pair_counts[y_true, y_pred] for y_pred in LABELS] for y_true in LABELS], dtype=float)
    metrics_by_label = zip(LABELS, np.column_stack(compute_class_metrics(matrix)).tolist(), strict=True)
    classes = {
        label: ClassMetrics(precision, recall, f1, label_counts[label])
        for label, (precision, recall, f1) in metrics_by_label
        if label in label_counts
    }
    return Evaluation(
        model=version,
        posts=len(rows),
        accuracy=float(matrix.trace() / matrix.sum()) if classes else None,
        macro_f1=sum(metrics.f1 for metrics in classes.values()) / len(classes) if classes else None,
        classes=classes,
        confusion={y_true: {y_pred: pair_counts[y_true, y_pred] for y_pred in LABELS} for y_true in classes},
        heads={signal: curves for signal in SIGNALS if (curves := compute_signal_curves(signal, labels, verdicts))},
        lanes={
            label: {lane.value: lane_counts[label, lane] / label_counts[label] for lane in Lane}
            for label in TARGETS
            if label in label_counts
        },
    )


def compute_signal_curves(signal: str, labels: list[str], verdicts: list[Verdict]) -> Curves | None:
    """Use the rows whose label clearly has or lacks `signal`. Return None unless there are both kinds."""
    pairs = [
        (round(target), verdict.signals[signal])
        for label, verdict in zip(labels, verdicts, strict=True)
        if abs((target := TARGETS[label].signals.get(signal, 0.5)) - 0.5) > 0.3 and signal in verdict.signals
    ]
    return compute_curves(*np.array(pairs, dtype=float).reshape(-1, 2).T)
