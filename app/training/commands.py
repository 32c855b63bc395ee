"""`screener model train`, `export` and `evaluate`. Each imports torch or scikit-learn only when it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click
import orjson

from app.classifier.labels import REQUIRED_SIGNALS
from app.classifier.model_directory import CONFIG_FILE, REQUIRED_FILES, load_classifier
from app.classifier.pretrained import require_torch
from app.core.errors import AppError
from app.core.settings import get_settings
from app.parsers import IncomingPost, ParseOptions, add_parse_options, parse_posts
from app.training.datasets import list_supervised_signals, load_datasets, split_datasets
from app.training.labelled_files import read_labelled_rows
from app.training.recipe import build_default_recipe, load_recipe

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DIRECTORY = click.Path(file_okay=False, path_type=Path)
_DEFAULT_BASE = "sentence-transformers/all-MiniLM-L6-v2"
_DEMO_POSTS = Path(__file__).parents[1] / "demo" / "posts.csv"

print_status = partial(click.echo, err=True)
_add_output_option = click.option(
    "--out", "output_directory", required=True, type=DIRECTORY, help="The model's directory, to use as SCREENER_MODEL."
)
_add_replace_option = click.option("--replace", is_flag=True, help="Replace a model that is already in the directory.")


@click.command("train")
@click.argument("files", nargs=-1, type=EXISTING_FILE)
@click.option("--base", metavar="MODEL", help=f"A BERT, RoBERTa or ModernBERT path or id. [default: {_DEFAULT_BASE}]")
@_add_output_option
@click.option("--epochs", default=3, show_default=True, type=click.IntRange(1), help="Passes over FILES.")
@click.option("--learning-rate", type=click.FloatRange(0, 1, True), help="For FILES. [default: 1e-4; 3e-5 with --base]")
@click.option("--recipe", "recipe_path", type=EXISTING_FILE, help="Follow this recipe, in place of FILES.")
@click.option("--data", "data_directory", type=DIRECTORY, help="The directory that holds the recipe's files.")
@click.option(
    "--checkpoints",
    "checkpoint_directory",
    type=DIRECTORY,
    help="Keep each finished network here, so that a changed recipe repeats only the steps that it affects.",
)
@_add_replace_option
@add_parse_options
def train_command(
    files: tuple[Path, ...],
    base: str | None,
    output_directory: Path,
    epochs: int,
    learning_rate: float | None,
    recipe_path: Path | None,
    data_directory: Path | None,
    checkpoint_directory: Path | None,
    replace: bool,
    parse_options: ParseOptions,
) -> None:
    """Fine-tune on FILES, tables with `text` and `label`. If it is stopped, the same command resumes it."""
    if bool(files) == bool(recipe_path):
        raise AppError("Give either labelled FILES or --recipe.")
    require_torch("Training")
    _check_overwrite(output_directory, replace)

    if recipe_path:
        recipe = load_recipe(recipe_path)
        recipe.encoder.base = base or recipe.encoder.base
        datasets = load_datasets(recipe, [recipe_path.parent, *filter(None, [data_directory])])
    else:
        recipe = build_default_recipe(base or _DEFAULT_BASE, epochs, learning_rate or (3e-5 if base else 1e-4))
        rows = [row for path in files for row in read_labelled_rows(path, parse_options, print_status)]
        datasets = split_datasets(recipe, lambda _: rows)
    for signal in sorted(set(REQUIRED_SIGNALS) - set(list_supervised_signals(datasets))):
        print_status(f"Warning: the rows lack posts with, or without, {signal}. This model will not judge {signal}.")

    from app.training.pipeline import train_model

    with open_output_directory(output_directory):
        report = train_model(recipe, datasets, output_directory, checkpoint_directory)
    click.echo("\n".join(report.lines))
    _print_readiness(output_directory, report.problems)


@click.command("export")
@click.argument("checkpoint", required=False)
@_add_output_option
@click.option(
    "--check",
    "check_path",
    default=_DEMO_POSTS,
    type=EXISTING_FILE,
    help="Compare the two on these posts. [default: the demo's]",
)
@_add_replace_option
@add_parse_options
def export_command(
    checkpoint: str | None, output_directory: Path, check_path: Path, replace: bool, parse_options: ParseOptions
) -> None:
    """Convert CHECKPOINT, or else SCREENER_MODEL, to int8 ONNX, and report its agreement with the original."""
    if not (name := checkpoint or get_settings().model) or Path(name, CONFIG_FILE).expanduser().exists():
        raise AppError("That model is int8 ONNX already. Name a Hugging Face classifier's directory or id.")
    require_torch("Exporting")
    _check_overwrite(output_directory, replace)
    with check_path.open("rb") as file:
        rows = parse_posts(file, check_path.name, parse_options)
        texts = [row.text for row in rows if isinstance(row, IncomingPost)]
    if not texts:
        raise AppError(f"{check_path.name} holds no posts.")

    from app.training.conversion import convert_checkpoint

    print_status(f"Converting {name}")
    with open_output_directory(output_directory):
        click.echo(convert_checkpoint(name, texts, output_directory))
    version = load_classifier(str(output_directory)).version
    print_status(f"Model {version} is converted. To use it, set SCREENER_MODEL={output_directory.resolve()}")


@click.command("evaluate")
@click.argument("file", type=EXISTING_FILE)
@click.option("--report", "report_directory", type=DIRECTORY, help="Write index.html, a page with plots, here.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--untuned", is_flag=True, help="Ignore this installation's tuned thresholds and heads.")
@add_parse_options
def evaluate_command(
    file: Path, report_directory: Path | None, as_json: bool, untuned: bool, parse_options: ParseOptions
) -> None:
    """Measure the current model on FILE, a table with `text` and `label`."""
    from tqdm import tqdm

    from app.screenings.installed_model import load_installed_model
    from app.training.evaluation import evaluate_verdicts
    from app.training.report import format_evaluation, write_evaluation_report

    classifier = load_installed_model(print_status, is_untuned=untuned)
    rows = read_labelled_rows(file, parse_options, print_status)
    verdicts = tqdm(classifier.screen_many(row.text for row in rows), "Screening", len(rows), unit="post", delay=3)
    evaluation = evaluate_verdicts(classifier.version, [row.label for row in rows], list(verdicts))
    click.echo(orjson.dumps(evaluation) if as_json else format_evaluation(evaluation))
    if report_directory:
        print_status(f"The report is in {write_evaluation_report(evaluation, file.name, report_directory)}")


@contextmanager
def open_output_directory(output_directory: Path) -> Iterator[None]:
    """Create `output_directory`, and convert an OSError inside the block to AppError."""
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise AppError(f"Cannot write in {error.filename or output_directory}: {error.strerror}.") from None


def _check_overwrite(output_directory: Path, replace: bool) -> None:
    if not replace and any((output_directory / name).exists() for name in REQUIRED_FILES):
        raise AppError(f"{output_directory} already holds a model. Choose another directory, or add --replace.")


def _print_readiness(output_directory: Path, problems: list[str]) -> None:
    version = load_classifier(str(output_directory)).version
    if problems:
        print_status(f"Model {version} was saved in {output_directory}, but do not moderate with it yet.")
        print_status("\n".join(f"- {problem}" for problem in problems))
    else:
        print_status(f"Model {version} is ready. To use it, set SCREENER_MODEL={output_directory.resolve()}")
