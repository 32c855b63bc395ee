"""A trained model's figures on its validation rows, and the reasons why it is not ready for use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import accuracy_score, f1_score

from app.classifier.labels import Lane
from app.training.calibration import MIN_VALIDATION_ROWS, CalibrationResult, list_class_labels
from app.training.class_calibration import compute_prior_weights
from app.training.datasets import Datasets
from app.training.evaluation import compute_signal_curves
from app.training.recipe import CalibrationConfig
from app.training.report import format_row

_MIN_AUC = 0.7  # Chance is 0.5. Below this, a signal is too near it to triage with.


@dataclass(frozen=True)
class ValidationReport:
    lines: list[str]
    problems: list[str]  # The model is ready only if this is empty.


def build_validation_report(
    config: CalibrationConfig, datasets: Datasets, signals: Sequence[str], result: CalibrationResult
) -> ValidationReport:
    rows_by_dataset = {name: rows for name in config.list_validation_datasets() if (rows := datasets.validation[name])}
    lines, problems = [], []
    if result.unfitted_thresholds:
        problems.append(
            f"The thresholds of {', '.join(result.unfitted_thresholds)} were not fitted. "
            f"Each needs {MIN_VALIDATION_ROWS} validation rows without its signal."
        )
    if result.is_margin_unfitted:
        problems.append(
            "The first stage's margin was not fitted. "
            f"The datasets of `max_first_stage_loss` need {MIN_VALIDATION_ROWS} flagged validation rows."
        )

    for name in config.class_datasets:
        texts, y_true = list_class_labels(datasets.validation[name])
        if len(set(y_true)) > 1:
            y_pred = [result.verdicts[text].label for text in texts]
            weights = compute_prior_weights(y_true, config.class_priors)
            accuracy = accuracy_score(y_true, y_pred, sample_weight=weights)
            macro_f1 = f1_score(y_true, y_pred, labels=sorted(set(y_true)), average="macro", sample_weight=weights)
            lines.append(f"{name}: accuracy {accuracy:.3f}, macro F1 {macro_f1:.3f}")

    labels_by_text = {row.text: row.label for rows in rows_by_dataset.values() for row in rows}
    verdicts = [result.verdicts[text] for text in labels_by_text]
    for signal in signals:
        if curves := compute_signal_curves(signal, list(labels_by_text.values()), verdicts):
            lines.append(f"{signal}: AUC {curves.auc:.3f}")
            if curves.auc < _MIN_AUC:
                problems.append(f"The signal {signal} is little or no better than chance (AUC {curves.auc:.2f}).")
        else:
            problems.append(f"The signal {signal} was not measured: the validation rows lack posts with or without it.")

    first_stage_titles = ["first stage", "lost"] if result.first_stage_texts else []
    lines.append(format_row("validation dataset", "posts", "urgent", "imminent", "flagged", *first_stage_titles))
    for name, rows in rows_by_dataset.items():
        verdicts = [result.verdicts[row.text] for row in rows]
        is_flagged = np.array([verdict.flag is not None for verdict in verdicts])
        rates = [
            np.mean([verdict.lane == Lane.URGENT for verdict in verdicts]),
            np.mean([verdict.imminent for verdict in verdicts]),
            is_flagged.mean(),
        ]
        if first_stage_titles:
            is_cleared = np.array([row.text in result.first_stage_texts for row in rows])
            rates += [is_cleared.mean(), (is_cleared & is_flagged).sum() / max(1, int(is_flagged.sum()))]
        lines.append(format_row(name, f"{len(rows):,}", *(f"{rate:.2%}" for rate in rates)))
    return ValidationReport(lines, problems)
