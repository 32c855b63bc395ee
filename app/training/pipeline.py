"""From a recipe and its rows to a model directory."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from app.classifier.labels import REQUIRED_SIGNALS, SIGNALS
from app.classifier.model_directory import move_model_files
from app.training.calibration import calibrate_model
from app.training.datasets import Datasets, list_supervised_signals
from app.training.distillation import TrainingRun
from app.training.export import export_networks
from app.training.recipe import Recipe
from app.training.validation import ValidationReport, build_validation_report

_DEFAULT_CHECKPOINT_DIRECTORY = ".training-checkpoints"


def train_model(
    recipe: Recipe, datasets: Datasets, output_directory: Path, checkpoint_directory: Path | None = None
) -> ValidationReport:
    """Train, export, calibrate and validate. The model appears in `output_directory` only once it is complete.

    A given `checkpoint_directory` is kept. By default, checkpoints are in `output_directory` until the run ends.
    """
    default_checkpoint_directory = output_directory / _DEFAULT_CHECKPOINT_DIRECTORY
    run = TrainingRun(
        recipe, datasets.train, checkpoint_directory or default_checkpoint_directory, datasets.directories
    )
    encoder = run.train_encoder()
    first_stage = run.train_first_stage(encoder)
    supervised_signals = list_supervised_signals(datasets)
    signals = tuple(signal for signal in SIGNALS if signal in supervised_signals or signal in REQUIRED_SIGNALS)
    with TemporaryDirectory(dir=output_directory) as temporary_directory:
        export_networks(encoder, first_stage, run.splitter, signals, Path(temporary_directory))
        result = calibrate_model(Path(temporary_directory), recipe, datasets)
        move_model_files(Path(temporary_directory), output_directory)
    if checkpoint_directory is None:
        shutil.rmtree(default_checkpoint_directory)
    return build_validation_report(recipe.calibration, datasets, signals, result)
