"""Data written by release 0.1.0 opens with the current code. Nothing here depends on which model is bundled."""

import json
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select

from app.core.db import begin_transaction
from app.screenings.models import Tuning
from testkit.processes import run_cli
from tests.accounts.forms import sign_in
from tests.support.databases import POSTGRES_URL, create_postgres_database, reset_engine

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures/release_0_1_0"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
RELEASED_TUNING_VERSION = EXPECTED["thresholds"][0].removeprefix("version ")


def run_successfully(*arguments):
    result = run_cli(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def select_expected_fields(actual, expected):
    """Return `actual` without the object keys that `expected` lacks, because later releases may add fields."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_expected_fields(value, expected[key]) for key, value in actual.items() if key in expected}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_expected_fields, actual, expected, strict=True))
    return actual


@pytest.fixture
def release_directory(tmp_path):
    with tarfile.open(FIXTURE_DIRECTORY / "installation.tar.xz") as archive:
        archive.extractall(tmp_path / "release")
    return tmp_path / "release"


@pytest.fixture(params=["data_directory", "backup", *(["backup_in_postgres"] if POSTGRES_URL else [])])
def released_installation(request, release_directory, override_settings):
    """Configure the released data directory, or restore the released backup into an empty database."""
    with ExitStack() as cleanup:
        if request.param == "backup_in_postgres":
            override_settings(database_url=cleanup.enter_context(create_postgres_database()))
        if request.param == "data_directory":
            override_settings(data_dir=release_directory / "data")
        else:
            run_successfully("database", "restore", release_directory / "backup.db")
        reset_engine()
        cleanup.callback(reset_engine)
        yield


def test_audit_verify_accepts_released_export(release_directory):
    output = run_successfully("audit", "verify", release_directory / "log.jsonl")
    assert str(EXPECTED["audit_entry_count"]) in output


def test_restore_reads_erasures_from_released_database(release_directory):
    newer_database = release_directory / "data/screener.db"
    result = run_cli("database", "restore", release_directory / "backup.db", "--erasures-from", newer_database)
    assert "Erased 0 posts." in result.stderr
    assert result.returncode == 0


def assert_responses_unchanged(api_client):
    responses = {path: api_client.get(path).json() for path in EXPECTED["responses"]}
    for response in responses.values():
        if "history" in response:  # The release did not list follow-up steps in a case's history.
            response["history"] = [step for step in response["history"] if not step["kind"].startswith("follow_up")]
    # The release counted a batch's posts by their first screening. They are now counted by their current lane.
    batch = responses["/api/v1/batches/1"]
    batch["lanes"] = {"clear": sum(batch["lanes"].values())}
    batch["flags"] = {}
    assert select_expected_fields(responses, EXPECTED["responses"]) == EXPECTED["responses"]
    assert api_client.get("/api/v1/posts/10").status_code == 404
    search_results = api_client.get("/api/v1/posts", params={"q": "seedlings", "status": "any"}).json()
    assert [post["id"] for post in search_results["posts"]] == ["p8"]


def assert_tuning_is_kept_and_applies_only_to_its_model():
    released_base = RELEASED_TUNING_VERSION.partition(".")[0]
    with begin_transaction() as db:
        tuning = db.scalars(select(Tuning).filter_by(base=released_base).order_by(Tuning.number)).all()[-1]
    assert tuning.version == RELEASED_TUNING_VERSION
    assert tuning.thresholds == {"anxiety": 0.7}
    assert tuning.refit_id is not None

    active_version = run_successfully("tuning", "thresholds").splitlines()[0].removeprefix("version ")
    active_base = active_version.partition(".")[0]
    # A version without a tuning number means the model's own heads and thresholds.
    assert active_version == (RELEASED_TUNING_VERSION if active_base == released_base else active_base)


@pytest.mark.usefixtures("released_installation")
def test_released_data_migrates_verifies_and_accepts_decisions(release_directory, shared_app):
    credentials = json.loads((release_directory / "credentials.json").read_text())
    # The first command also migrates the database.
    run_successfully("audit", "verify", "--against", release_directory / "log.jsonl")
    assert_tuning_is_kept_and_applies_only_to_its_model()

    api_client = TestClient(shared_app, headers={"Authorization": f"Bearer {credentials['admin_token']}"})
    assert_responses_unchanged(api_client)

    browser_client = TestClient(shared_app)
    sign_in(browser_client, "admin", credentials["password"])
    assert "On-call rota" in browser_client.get("/admin/alerts").text
    assert "blue lantern" in browser_client.get("/admin/review").text
    assert "Wrote to the author." in browser_client.get("/cases/1").text

    assert api_client.post("/api/v1/posts/3/decisions", json={"action": "confirm"}).status_code == 201
    run_successfully("audit", "verify", "--against", release_directory / "log.jsonl")
