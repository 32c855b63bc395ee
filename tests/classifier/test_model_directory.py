import hashlib
import os
import subprocess
import sys

import pytest

from app.classifier.labels import FLAGS, REQUIRED_SIGNALS
from app.classifier.model_directory import FIRST_STAGE_FILE, REQUIRED_FILES, load_classifier, move_model_files
from app.core.errors import AppError
from tests.classifier.factories import write_keyword_graph, write_keyword_model, write_two_stage_model

RELEASED_FILES = ("encoder.onnx", "tokenizer.json", "heads.json", "wording.npy", "screening.json")


@pytest.fixture
def three_signal_directory(tmp_path):
    """The first release's format: three signals, and only `window_tokens` and `thresholds` in screening.json."""
    return write_keyword_model(tmp_path, REQUIRED_SIGNALS, thresholds=dict.fromkeys(REQUIRED_SIGNALS, 0.5))


def test_load_classifier_keeps_only_signals_of_three_signal_model(three_signal_directory):
    classifier = load_classifier(str(three_signal_directory))
    assert tuple(classifier.screen("I will have my revenge").signals) == REQUIRED_SIGNALS
    assert set(FLAGS) - set(classifier.flags) == {"threat", "victim_report", "eating_disorder"}


@pytest.mark.parametrize(
    ("text", "expected_lane"),
    [
        ("I feel hopeless about it tonight", "urgent"),
        ("You are an idiot", "review"),
        ("I am weary of all this", "clear"),
        ("Mañana vamos a visitar a mis abuelos en el pueblo", "unreadable"),
    ],
)
def test_three_signal_model_has_one_tier_and_reads_only_english(three_signal_directory, text, expected_lane):
    verdict = load_classifier(str(three_signal_directory)).screen(text)
    assert verdict.lane == expected_lane
    assert not verdict.imminent


def test_load_classifier_keeps_version_of_three_signal_model(three_signal_directory):
    digests = [hashlib.sha256((three_signal_directory / name).read_bytes()).digest() for name in RELEASED_FILES]
    assert load_classifier(str(three_signal_directory)).version == hashlib.sha256(b"".join(digests)).hexdigest()[:12]


def test_load_classifier_version_depends_on_first_stage_file(tmp_path):
    version = load_classifier(str(write_two_stage_model(tmp_path))).version
    write_keyword_graph(tmp_path / FIRST_STAGE_FILE, default_logit=-4)
    assert load_classifier(str(tmp_path)).version != version


@pytest.mark.parametrize("name", [*REQUIRED_FILES, FIRST_STAGE_FILE])
def test_load_classifier_rejects_truncated_file(tmp_path, name):
    path = write_two_stage_model(tmp_path) / name
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(AppError, match="damaged"):
        load_classifier(str(tmp_path))


@pytest.mark.parametrize("name", [*REQUIRED_FILES, FIRST_STAGE_FILE])
def test_load_classifier_names_missing_file(tmp_path, name):
    (write_two_stage_model(tmp_path) / name).unlink()
    with pytest.raises(AppError, match=name):
        load_classifier(str(tmp_path))


@pytest.mark.parametrize("name", ["encoder.onnx", FIRST_STAGE_FILE])
def test_load_classifier_rejects_graph_of_another_model(tmp_path, name):
    write_keyword_graph(write_two_stage_model(tmp_path) / name, REQUIRED_SIGNALS)
    with pytest.raises(AppError, match="damaged"):
        load_classifier(str(tmp_path))


@pytest.mark.parametrize(
    ("thresholds", "message"),
    [({"risk": 0.5}, "no threshold for abuse, distress"), (dict.fromkeys(REQUIRED_SIGNALS, 1), "less than 1")],
)
def test_load_classifier_rejects_invalid_thresholds(tmp_path, thresholds, message):
    with pytest.raises(AppError, match=message):
        load_classifier(str(write_keyword_model(tmp_path, REQUIRED_SIGNALS, thresholds=thresholds)))


def test_load_classifier_rejects_missing_directory(tmp_path):
    with pytest.raises(AppError, match="no model directory"):
        load_classifier(str(tmp_path / "missing"))


def test_move_model_files_removes_previous_first_stage(tmp_path):
    output_directory = write_two_stage_model(tmp_path / "old")
    move_model_files(write_keyword_model(tmp_path / "new"), output_directory)
    assert {path.name for path in output_directory.iterdir()} == set(REQUIRED_FILES)


def test_onnxruntime_is_imported_with_telemetry_disabled():
    # onnxruntime reads the variable at import, so this needs a new process.
    program = """
import os, sys
class ImportProbe:
    def find_spec(self, name, *arguments):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"))
            sys.exit()
sys.meta_path.insert(0, ImportProbe())
import app.classifier.encoder
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip() == "1"
