"""Schemathesis calls every API route with valid and invalid input generated from the schema."""

import subprocess
import sys
from pathlib import Path

from testkit.users import create_user_token, make_user
from tests.support.cases import make_case


def test_no_input_causes_a_server_error(server_url, db, monkeypatch, tmp_path):
    for lane in ("urgent", "review", "unreadable"):
        make_case(db, lane=lane)
    db.commit()
    monkeypatch.setattr("app.posts.api._has_unscreened_posts", lambda _: False)  # No worker runs, so skip `wait`.
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server_url}/api/v1/openapi.json"),
        *("--header", f"Authorization: Bearer {create_user_token(make_user('admin'))}"),
        *("--checks", "not_a_server_error", "--phases", "coverage,fuzzing", "--max-examples", "10", "--seed", "1"),
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
