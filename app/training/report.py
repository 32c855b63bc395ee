"""Formats an evaluation as text, and as one HTML file that holds no post."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.classifier.labels import LABELS, SHORT_TITLES, Lane
from app.core.errors import AppError
from app.core.resources import TEMPLATES_DIRECTORY
from app.training.evaluation import Evaluation


def format_evaluation(evaluation: Evaluation) -> str:
    lines = [f"Model {evaluation.model}, {evaluation.posts:,} posts"]
    if evaluation.classes:
        lines.append(f"Accuracy {evaluation.accuracy:.3f}, macro F1 {evaluation.macro_f1:.3f}")
    lines += [
        f"{signal}: AUC {curves.auc:.3f}, AUPRC {curves.auprc:.3f}, calibration error {curves.calibration_error:.3f}"
        for signal, curves in evaluation.heads.items()
    ]
    if evaluation.classes:
        lines += ["", format_row("class", "precision", "recall", "F1", "posts")]
    for label, metrics in evaluation.classes.items():
        cells = (f"{value:.3f}" for value in (metrics.precision, metrics.recall, metrics.f1))
        lines.append(format_row(label, *cells, f"{metrics.posts:,}"))
    lines += ["", format_row("label", *Lane)]
    for label, fractions in evaluation.lanes.items():
        lines.append(format_row(label, *(f"{fraction:.1%}" for fraction in fractions.values())))
    return "\n".join(lines)


def format_row(name: str, *cells: str) -> str:
    return f"{name:22}" + "".join(f"{cell:>12}" for cell in cells)


def write_evaluation_report(evaluation: Evaluation, file_name: str, output_directory: Path) -> Path:
    return write_html_report(
        output_directory, "training/report.html", evaluation=evaluation, file_name=file_name, lanes=Lane
    )


def write_html_report(output_directory: Path, template_name: str, **context: object) -> Path:
    environment = Environment(loader=FileSystemLoader(TEMPLATES_DIRECTORY), autoescape=True, undefined=StrictUndefined)
    environment.filters["label_title"] = SHORT_TITLES.get
    html = environment.get_template(template_name).render(labels=LABELS, **context)
    path = output_directory / "index.html"
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        path.write_text(html, encoding="utf-8")
    except OSError as error:
        raise AppError(f"Cannot write {path}: {error.strerror}.") from None
    return path
