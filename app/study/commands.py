"""The study's commands, and the `screener model` group, which holds them and the training commands."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from app.core.errors import AppError
from app.parsers import ParseOptions, add_parse_options
from app.study import paper
from app.study.entries import BALANCING_TITLES, MODEL_TITLES, StudyOptions, iter_entries
from app.training.commands import (
    DIRECTORY,
    EXISTING_FILE,
    evaluate_command,
    export_command,
    open_output_directory,
    print_status,
    train_command,
)

if TYPE_CHECKING:
    from app.study.preparation import StudyData

_DEFAULT_MODELS = ("tfidf-logreg", "tfidf-svm", "current")
_FILE_STEM_BY_BALANCING = {"full": "train-balanced", "downsampled": "train-downsampled", "none": "train"}


def _add_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add FILES and the options that prepare them. `command` receives the result in the keyword argument `data`."""

    @click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
    @click.option("--test", "test_path", type=EXISTING_FILE, help="Test on this table, not on a fifth of FILES.")
    @click.option(
        "--per-class",
        "class_size",
        default=paper.CLASS_SIZE,
        type=click.IntRange(paper.FOLD_COUNT),
        help="Balance each class to this many posts.",
    )
    @click.option(
        "--wordnet",
        "wordnet_path",
        type=click.Path(exists=True, path_type=Path),
        help="WordNet's directory, or NLTK's wordnet.zip.",
    )
    @click.option("--seed", default=0, type=click.IntRange(0, 2**32 - 1), help="The seed of every random choice.")
    @add_parse_options
    @wraps(command)
    def wrapper(
        files: tuple[Path, ...], test_path: Path | None, class_size: int, wordnet_path: Path | None, **options: Any
    ) -> None:
        from app.study.corpus import read_examples
        from app.study.preparation import prepare_data
        from app.study.wordnet import find_installed_wordnet, read_synonyms

        if not (wordnet_path := wordnet_path or find_installed_wordnet()):
            print_status(
                "Warning: without WordNet, EDA only swaps and deletes words. Install wordnet-base, or give --wordnet."
            )
        synonyms = read_synonyms(wordnet_path) if wordnet_path else {}
        examples = read_examples(files, options["parse_options"], print_status)
        test_examples = read_examples([test_path], options["parse_options"], print_status) if test_path else None
        with open_output_directory(options["output_directory"]):
            command(data=prepare_data(examples, test_examples, class_size, synonyms, options["seed"]), **options)

    return wrapper


@click.command("prepare", context_settings={"show_default": True})
@_add_data_options
@click.option("--out", "output_directory", required=True, type=DIRECTORY, help="The directory for the tables.")
def prepare_command(data: StudyData, output_directory: Path, **_: Any) -> None:
    """Clean, deduplicate, split and balance FILES as the paper does, and write the splits as JSON Lines."""
    from app.study.report import format_class_counts

    splits = {stem: data.train[balancing] for balancing, stem in _FILE_STEM_BY_BALANCING.items()} | {"test": data.test}
    examples_by_path = {output_directory / f"{stem}.jsonl": examples for stem, examples in splits.items()}
    if existing_names := [path.name for path in examples_by_path if path.exists()]:
        raise AppError(f"{output_directory} already holds {', '.join(existing_names)}. Choose another directory.")
    for path, examples in examples_by_path.items():
        with path.open("wb") as file:
            for example in examples:
                row = {"text": example.original_text or example.text, "cleaned": example.text, "label": example.label}
                file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
    click.echo(format_class_counts(data))


@click.command("compare", context_settings={"show_default": True})
@_add_data_options
@click.option(
    "--out", "output_directory", default="study", type=DIRECTORY, help="For the report, results and checkpoints."
)
@click.option("--model", "models", multiple=True, default=_DEFAULT_MODELS, type=click.Choice([*MODEL_TITLES, "all"]))
@click.option("--balancing", "balancings", multiple=True, default=["full"], type=click.Choice(list(BALANCING_TITLES)))
@click.option("--encoder", default=paper.ENCODER, metavar="MODEL", help="The frozen encoder.")
@click.option("--base", "bases", multiple=True, default=paper.BASES, metavar="MODEL", help="The model to fine-tune.")
@click.option("--epochs", default=3, type=click.IntRange(1), help="For fine-tuning.")
@click.option(
    "--learning-rate", default=paper.LEARNING_RATE, type=click.FloatRange(0, 1, True), help="For fine-tuning."
)
@click.option("--fast-solvers", is_flag=True, help="Fit the same linear models by L-BFGS and liblinear.")
@click.option("--train-sample", "train_size", type=click.IntRange(1), metavar="N", help="Train on about N posts.")
@click.option("--test-sample", "test_size", type=click.IntRange(1), metavar="N", help="Test on about N posts.")
@click.option("--paper-mix", is_flag=True, help="Weight the test posts to the class frequencies of the paper's test.")
@click.option(
    "--agreement", "agreement_path", type=EXISTING_FILE, help="A table with several label columns, for Cohen's kappa."
)
def compare_command(
    data: StudyData,
    output_directory: Path,
    models: tuple[str, ...],
    balancings: tuple[str, ...],
    paper_mix: bool,
    agreement_path: Path | None,
    parse_options: ParseOptions,
    **other_options: Any,
) -> None:
    """Train and test the paper's models on FILES: labelled tables, or the paper's three Kaggle files.

    Prints a table and writes a report. Results accumulate in the output directory, and none is computed twice.
    --model, --balancing and --base may be repeated.
    """
    from app.study.agreement import compute_agreements
    from app.study.comparison import Comparison
    from app.study.metrics import build_table
    from app.study.report import format_table, write_study_report

    agreements = compute_agreements(agreement_path, parse_options) if agreement_path else []
    options = StudyOptions(**other_options)
    comparison = Comparison(data, paper.TEST_CLASS_COUNTS if paper_mix else None, options, output_directory)
    failed_titles = []
    for entry in iter_entries(list(MODEL_TITLES) if "all" in models else models, balancings, options):
        print_status(entry.title)
        try:
            if not comparison.run_entry(entry):
                print_status("  Already done.")
            elif entry.model == "fine-tuned":
                print_status(f"  The checkpoint is in {comparison.get_checkpoint_directory(entry)}")
        except AppError as error:  # One model that cannot run, such as a gated one, must not stop the others.
            print_status(f"  {error}")
            failed_titles.append(entry.title)
    if rows := build_table(comparison.result_store.list_results(), comparison.class_priors):
        click.echo(format_table(rows))
        print_status(f"The report is in {write_study_report(data, rows, agreements, paper_mix, output_directory)}")
    if failed_titles:
        raise AppError(f"These did not run: {'; '.join(failed_titles)}.")


model_group = click.Group(
    "model",
    [train_command, export_command, evaluate_command, prepare_command, compare_command],
    help="Train, convert, measure and compare models.",
)
