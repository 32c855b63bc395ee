"""The study's models that need torch."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from app.classifier.model_directory import REQUIRED_FILES, load_classifier
from app.cli import main
from tests.support.checkpoints import FILLER_WORDS, MODEL_TYPES, TRAINING_ROWS, WORD_BY_LABEL, save_tiny_model

pytest.importorskip("torch")

TWO_CLASS_ROWS = [(text, label) for text, label in TRAINING_ROWS if label in ("suicide", "none")]
# The first exceeds ModernBERT's local attention and the traced example's length. The second has several windows.
LONG_TEXTS = [
    " ".join(FILLER_WORDS * 4) + " hopeless",
    "the garden today. " * 30 + "\n\nthe hopeless day\n\n" + "a garden again. " * 30,
]


def get_strongest_highlight(posts_path):
    post = json.loads(CliRunner().invoke(main, ["score", str(posts_path), "--explain"]).stdout)
    highlight = max(post["highlights"], key=lambda highlight: highlight["weight"])
    return post["text"][highlight["start"] : highlight["end"]]


@pytest.mark.parametrize("model_type", MODEL_TYPES)
def test_fine_tuned_checkpoint_is_served_explained_and_exported(
    run_model_command, write_csv, override_settings, tmp_path, model_type
):
    # With the default small initial weights, such a short run may not converge.
    base = save_tiny_model(tmp_path / "base", model_type, initializer_range=0.15)
    csv_path, export_directory = write_csv(TWO_CLASS_ROWS), tmp_path / "exported"
    options = "--per-class", 80, "--epochs", 6, "--learning-rate", 0.01, "--out", tmp_path / "study"
    assert run_model_command("compare", csv_path, "--model", "fine-tuned", "--base", base, *options).exit_code == 0
    (checkpoint_directory,) = (tmp_path / "study" / "checkpoints").iterdir()

    result = run_model_command("export", checkpoint_directory, "--out", export_directory, "--check", csv_path)
    assert "on 72 posts: same label 100.0%" in result.stdout
    assert {path.name for path in export_directory.iterdir()} == set(REQUIRED_FILES)
    original, exported = (load_classifier(str(directory)) for directory in (checkpoint_directory, export_directory))
    for classifier in (original, exported):
        assert classifier.screen("the hopeless today").lane == "urgent"
        assert classifier.screen("the garden today").lane == "clear"
    for text in LONG_TEXTS:
        assert exported.screen(text).scores == pytest.approx(original.screen(text).scores, abs=0.05)
    posts_path = write_csv([("the hopeless today",)], "posts.csv", ["text"])
    for directory in (checkpoint_directory, export_directory):
        override_settings(model=directory)
        assert "hopeless" in get_strongest_highlight(posts_path)


def test_compare_runs_frozen_models_when_another_model_fails(run_model_command, write_csv, tmp_path):
    models = [f"--model={name}" for name in ("frozen-logreg", "frozen-rnn", "frozen-dnn", "fine-tuned")]
    options = "--encoder", save_tiny_model(tmp_path / "tiny"), "--base", tmp_path, "--per-class", 40, "--fast-solvers"
    result = run_model_command("compare", write_csv(TRAINING_ROWS), *models, *options, "--out", tmp_path / "study")
    titles = [line.split("|")[1].strip() for line in result.stdout.splitlines()[2:]]
    assert titles == ["Frozen tiny, logistic regression", "Frozen tiny, RNN", "Frozen tiny, DNN"]
    assert result.exit_code == 1
    assert "These did not run: Fine-tuned" in result.stderr


@pytest.mark.parametrize("is_recurrent", [True, False])
def test_run_small_network_learns_separable_classes(is_recurrent):
    from app.study.frozen_encoder import run_small_network

    points, labels = 5 * np.eye(10, dtype=np.float32), list(WORD_BY_LABEL)
    predictions = run_small_network(np.tile(points, (100, 1)), labels * 100, points, is_recurrent=is_recurrent, seed=0)
    assert predictions.labels == labels
