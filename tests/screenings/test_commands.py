import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from app.classifier.labels import LABELS
from app.cli import main
from app.core.settings import get_settings
from app.screenings.active_model import get_base_model
from app.screenings.models import Tuning
from tests.support.databases import reset_engine
from tests.support.screenings import BENIGN_TEXT, HIGH_RISK_TEXT

HIGH_RISK_ROW = {"id": "1", "text": f"😂 {HIGH_RISK_TEXT}", "author": "sam", "created_at": "2027-01-04T10:30+01:00"}
BENIGN_ROW = {"id": "2", "text": BENIGN_TEXT}


@pytest.fixture
def write_posts(tmp_path):
    def write_file(*rows):
        path = tmp_path / "forum.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return str(path)

    return write_file


@pytest.fixture
def tuning(db):
    """A tuning that makes every post urgent."""
    tuning = Tuning(base=get_base_model().version, number=1, thresholds={"suicide": 1e-12}, change="", changed_by="ada")
    db.add(tuning)
    db.commit()
    return tuning


def run_score(*arguments):
    result = CliRunner().invoke(main, ["score", *arguments], catch_exceptions=False)
    return result, [json.loads(line) for line in result.stdout.splitlines()]


def test_score_prints_posts_and_rejected_rows_in_order(write_posts):
    _, (urgent, rejected, clear) = run_score(write_posts(HIGH_RISK_ROW, {"id": "x", "text": None}, BENIGN_ROW))
    expected = {"source": "forum.jsonl", "id": "1", "author": "sam", "created_at": "2027-01-04T09:30:00Z"}
    assert urgent.items() >= (expected | {"lane": "urgent", "flag": "suicide"}).items()
    assert list(urgent["scores"]) == list(LABELS)
    assert rejected.keys() == {"id", "error"}
    assert rejected["error"].startswith("Line 2: ")
    assert clear.items() >= {"id": "2", "lane": "clear", "flag": None, "confidence": None}.items()


def test_score_explain_adds_highlights_to_flagged_posts(write_posts):
    _, (urgent, clear) = run_score(write_posts(HIGH_RISK_ROW, BENIGN_ROW), "--explain")
    assert any("kill" in urgent["text"][span["start"] : span["end"]] for span in urgent["highlights"])
    assert clear["highlights"] == []


def test_score_puts_reported_post_in_review(write_posts):
    _, (post,) = run_score(write_posts(BENIGN_ROW | {"reported": True}))
    assert (post["lane"], post["flag"]) == ("review", None)


def test_score_screens_report_reason_and_returns_input_fields(write_posts):
    fields = {"report_reason": HIGH_RISK_TEXT, "parent_id": "1", "attachment_count": 3}
    _, (post,) = run_score(write_posts(BENIGN_ROW | fields))
    assert post.items() >= (fields | {"lane": "urgent", "reported": True}).items()


def test_score_prints_rows_before_parse_error(tmp_path):
    rows = [{"id": str(index), "text": "Good morning"} for index in range(300)]
    (path := tmp_path / "posts.json").write_text(json.dumps(rows)[:-1] + ', {"id": "trunc')
    result, posts = run_score(str(path))
    assert result.exit_code == 1
    assert len(posts) == 300
    assert result.stderr.startswith("Error: ")


def test_score_applies_tuning_unless_untuned(write_posts, tuning):
    result, (post,) = run_score(write_posts(BENIGN_ROW))
    assert post["lane"] == "urgent"
    assert tuning.version in result.stderr
    assert run_score(write_posts(BENIGN_ROW), "--untuned")[1][0]["lane"] == "clear"


def test_evaluate_applies_tuning(write_posts, tuning):
    path = write_posts(BENIGN_ROW | {"label": "none"}, HIGH_RISK_ROW | {"label": "suicide"})
    result = CliRunner().invoke(main, ["model", "evaluate", path, "--json"], catch_exceptions=False)
    assert tuning.version in result.stdout


def test_score_reports_unreadable_database(write_posts, override_settings, tmp_path):
    override_settings(database_url=f"sqlite:///{tmp_path}/missing/screener.db")
    reset_engine()
    result, (post,) = run_score(write_posts(BENIGN_ROW))
    reset_engine()
    assert post["lane"] == "clear"
    assert "tuned thresholds and heads are ignored" in result.stderr


def test_score_without_database_imports_no_heavy_package(write_posts):
    script = "import sys; from app.cli import main; main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "score", write_posts(HIGH_RISK_ROW)]
    imported_modules = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1].split()
    assert {b"sqlalchemy", b"fastapi", b"shap", b"torch", b"httpx"}.isdisjoint(imported_modules)
    assert not get_settings().data_dir.exists()
