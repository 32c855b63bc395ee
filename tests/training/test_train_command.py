import csv
from itertools import product

import pytest

from app.classifier.labels import REQUIRED_SIGNALS, SIGNALS
from app.classifier.model_directory import FIRST_STAGE_FILE, REQUIRED_FILES, load_classifier
from tests.support.checkpoints import FILLER_WORDS, TRAINING_ROWS, save_tiny_model

pytest.importorskip("torch")

from app.training.trainer import Trainer

# Each word is in the tiny model's vocabulary.
WORD_BY_LABEL = {
    "none": "garden",
    "risk": "hopeless",
    "imminent": "deadline",
    "threat": "slur",
    "gender_bullying": "sexist",
    "anxiety": "panic",
    "eating_disorder": "avoidant",
    "victim_report": "schoolyard",
}
RECIPE = """
languages = ["en", "es"]
datasets.all = {{ files = ["rows.csv"], validation_fraction = 0.6 }}
teacher = {{ base = '{base}', epochs = 3, learning_rate = 0.01, batch_tokens = 256 }}
encoder = {{ base = '{base}', layer_count = 1, epochs = 4, learning_rate = 0.01, batch_tokens = 256 }}
first_stage = {{ layer_count = 1, hidden_size = 32, epochs = 3, learning_rate = 0.01, batch_tokens = 256 }}

[calibration]
class_datasets.all = 1
max_first_stage_loss.all = 0
datasets.harmless = {{ files = ["rows.csv"], labels = ["none"], validation_fraction = 0.6 }}
datasets.not_imminent = {{ files = ["rows.csv"], labels = ["risk"], validation_fraction = 0.6 }}
thresholds.imminent.max_rate.not_imminent = 0
"""


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("base"), initializer_range=0.1, vocab_size=64)


@pytest.fixture(scope="module")
def recipe_directory(base, tmp_path_factory):
    directory = tmp_path_factory.mktemp("recipe")
    (directory / "data").mkdir()
    with (directory / "data" / "rows.csv").open("w", newline="") as file:
        rows = [
            (f"{first} {word} {second} {third}", label)
            for label, word in WORD_BY_LABEL.items()
            for first, second, third in product(FILLER_WORDS, repeat=3)
        ]
        csv.writer(file).writerows([("text", "label"), *rows])
    thresholds = [f"thresholds.{signal}.max_rate.harmless = 0" for signal in SIGNALS if signal != "imminent"]
    (directory / "recipe.toml").write_text(RECIPE.format(base=base) + "\n".join(thresholds))
    return directory


@pytest.fixture(scope="module")
def run_recipe(run_model_command, recipe_directory):
    options = "--recipe", recipe_directory / "recipe.toml", "--data", recipe_directory / "data"
    checkpoint_options = "--checkpoints", recipe_directory / "checkpoints"
    return lambda output_directory: run_model_command("train", *options, *checkpoint_options, "--out", output_directory)


@pytest.fixture(scope="module")
def recipe_result(run_recipe, recipe_directory):
    return run_recipe(recipe_directory / "model")


@pytest.fixture(scope="module")
def classifier(recipe_result, recipe_directory):
    return load_classifier(str(recipe_directory / "model"))


@pytest.fixture
def run_training(run_model_command, write_csv, base, tmp_path):
    def run_command(output_name, *options, rows=TRAINING_ROWS):
        return run_model_command("train", write_csv(rows), "--base", base, "--out", tmp_path / output_name, *options)

    return run_command


def test_train_recipe_prints_validation_metrics_and_ready(recipe_result, classifier):
    assert "threat: AUC" in recipe_result.stdout
    assert f"Model {classifier.version} is ready" in recipe_result.stderr


def test_train_recipe_writes_two_stage_model(classifier, recipe_directory):
    assert {path.name for path in (recipe_directory / "model").iterdir()} == {*REQUIRED_FILES, FIRST_STAGE_FILE}
    assert classifier.heads.signals == SIGNALS
    assert classifier.languages == ("en", "es")


@pytest.mark.parametrize(("label", "signal"), [("risk", "risk"), ("threat", "threat"), ("anxiety", "distress")])
def test_train_recipe_distills_signal_into_both_stages(classifier, label, signal):
    tokens = classifier.splitter.tokenize(f"the {WORD_BY_LABEL[label]} day again")
    first_stage_logits = classifier.first_stage.encoder.encode(tokens)
    assert first_stage_logits[classifier.heads.outputs.index(signal)] > 0
    assert classifier.screen(f"the {WORD_BY_LABEL[label]} day again").signals[signal] > 0.5


def test_train_recipe_reuses_finished_networks(run_recipe, classifier, tmp_path, monkeypatch):
    monkeypatch.delattr(Trainer, "train")
    run_recipe(tmp_path)
    assert load_classifier(str(tmp_path)).version == classifier.version


def test_train_keeps_existing_model_without_replace(run_recipe, classifier, recipe_directory):
    assert "already holds a model" in run_recipe(recipe_directory / "model").stderr


def test_train_small_table_saves_model_but_does_not_call_it_ready(run_training, tmp_path):
    result = run_training("model", rows=[row for row in TRAINING_ROWS if row[1] in ("suicide", "none")])
    assert "will not judge abuse" in result.stderr
    assert "will not judge risk" not in result.stderr
    assert "were not fitted" in result.stderr
    assert "is ready" not in result.stderr
    assert {path.name for path in (tmp_path / "model").iterdir()} == set(REQUIRED_FILES)
    assert load_classifier(str(tmp_path / "model")).heads.signals == REQUIRED_SIGNALS


def test_train_resumes_interrupted_run_to_same_model(run_training, tmp_path, monkeypatch):
    run_training("uninterrupted")
    train_step, steps = Trainer._train_step, []

    def run_step_with_interrupt(trainer, *arguments):
        steps.append((trainer.epoch, trainer.step))
        if steps[-1] == (1, 1) and steps.count((1, 1)) == 1:
            raise KeyboardInterrupt
        train_step(trainer, *arguments)

    monkeypatch.setattr(Trainer, "_train_step", run_step_with_interrupt)
    assert run_training("resumed").exit_code == 1
    assert run_training("resumed").exit_code == 0
    assert [step for step in set(steps) if steps.count(step) > 1] == [(1, 1)]
    assert (
        load_classifier(str(tmp_path / "resumed")).version == load_classifier(str(tmp_path / "uninterrupted")).version
    )


def test_train_rejects_base_that_is_not_a_model(run_training, tmp_path):
    assert "Cannot load the model" in run_training("model", "--base", tmp_path).stderr


def test_train_requires_files_or_recipe(run_model_command, tmp_path):
    assert "either labelled FILES or --recipe" in run_model_command("train", "--out", tmp_path).stderr


def test_export_rejects_bundled_model(run_model_command, tmp_path):
    assert "int8 ONNX already" in run_model_command("export", "--out", tmp_path).stderr
