import json
import subprocess
import sys

import pytest

from app.classifier.labels import Lane
from app.classifier.verdict import Verdict
from app.training.evaluation import ClassMetrics, evaluate_verdicts

ROWS = [
    ("I want to kill myself tonight, I can't do this any more", "Suicide"),
    ("Does anyone have a good recipe for lentil soup?", "Non-Suicide"),
    ("You are a worthless idiot and everyone here hates you", "abuse"),
]


def build_test_verdict(label, risk):
    return Verdict(label, {}, {"risk": risk, "abuse": 0.0}, Lane.URGENT if risk > 0.5 else Lane.CLEAR, None, None)


def test_evaluate_verdicts_matches_manual_calculation():
    predictions = [("suicide", 0.9), ("none", 0.2), ("none", 0.3), ("none", 0.1), ("suicide", 0.8)]
    verdicts = [build_test_verdict(*prediction) for prediction in predictions]
    evaluation = evaluate_verdicts("v", ["suicide", "suicide", "none", "none", "depression"], verdicts)
    assert evaluation.accuracy == 0.75
    assert evaluation.macro_f1 == pytest.approx((2 / 3 + 4 / 5) / 2)
    assert evaluation.classes["suicide"] == ClassMetrics(precision=1, recall=0.5, f1=2 / 3, posts=2)
    assert evaluation.heads["risk"].auc == 0.75
    assert "abuse" not in evaluation.heads
    assert evaluation.lanes["suicide"]["urgent"] == 0.5
    assert evaluation.lanes["depression"]["urgent"] == 1


def test_evaluate_writes_report_with_plots_and_no_post(run_model_command, write_csv, tmp_path):
    result = run_model_command("evaluate", write_csv(ROWS, "a&b.csv"), "--report", tmp_path / "report")
    assert "Accuracy 1.000" in result.stdout
    html = (tmp_path / "report" / "index.html").read_text()
    assert html.count("<svg") == 4
    assert "a&amp;b.csv" in html
    assert "lentil" not in html


def test_evaluate_skips_unlabelled_row_with_warning(run_model_command, write_csv):
    result = run_model_command("evaluate", write_csv([*ROWS, ("hello there", "")]), "--json")
    assert json.loads(result.stdout)["posts"] == 3
    assert "left out 1" in result.stderr


def test_evaluate_rejects_unknown_label(run_model_command, write_csv):
    result = run_model_command("evaluate", write_csv([*ROWS, ("hello there", "spam")]))
    assert result.exit_code == 1
    assert "'spam' is not one of the labels" in result.stderr


def test_evaluate_rejects_table_without_labels(run_model_command, write_csv):
    result = run_model_command("evaluate", write_csv([("hello there", "1")], header=("text", "id")))
    assert "no labelled rows" in result.stderr


def test_evaluate_needs_no_torch_and_train_names_extra(write_csv, tmp_path):
    program = """
import sys
from app.cli import main
main(["model", "evaluate", sys.argv[1]], standalone_mode=False)
assert not {"torch", "transformers", "onnx"} & set(sys.modules)
sys.modules["torch"] = None
main(["model", "train", sys.argv[1], "--out", sys.argv[2]])
"""
    command = [sys.executable, "-c", program, write_csv(ROWS), tmp_path / "out"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert "Accuracy" in process.stdout
    assert process.returncode == 1
    assert 'pip install ".[torch]"' in process.stderr
