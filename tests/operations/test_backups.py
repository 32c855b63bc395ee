import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner
from sqlalchemy import delete, event, select
from sqlalchemy.exc import DBAPIError

from app.audit.models import LogEntry
from app.audit.verification import verify_log
from app.cli import main
from app.core.db import begin_transaction, ensure_data_directory, get_database_url, get_engine
from app.models import get_metadata
from app.operations.table_copy import list_data_tables
from app.operations.tasks.backups import open_sqlite_file
from app.operations.tasks.temporary_copies import create_temporary_copy, delete_abandoned_copies
from app.posts.authors import Author
from app.posts.models import Post
from app.privacy.tasks.erasure import erase_author_posts, erase_post_versions
from testkit.posts import make_post
from testkit.processes import run_cli, run_server
from tests.privacy.helpers import list_post_texts
from tests.support.cases import make_case
from tests.support.databases import POSTGRES_URL, create_postgres_database, reset_engine

ERASED_POST_ID = 3


def run_database_command(*arguments):
    return CliRunner().invoke(main, ["database", *map(str, arguments)], catch_exceptions=False)


def read_all_rows():
    with begin_transaction() as db:
        tables = list_data_tables(get_metadata())
        return {table.name: db.execute(select(table).order_by(*table.primary_key)).all() for table in tables}


@pytest.fixture
def api_client(create_api_client, db):
    """An admin's client for a database with one decided case, one open case, and an erased newest post."""
    decided_id = make_case(db, "A line\twith \\ and 🌧️\r\nin it.", author="member")
    make_case(db, "The lighthouse keeps me up at night.", lane="review")
    make_post(db, "Soon gone.")
    db.commit()
    client = create_api_client("admin")
    client.post(f"/api/v1/posts/{decided_id}/decisions", json={"action": "confirm", "note": "Seen"}).raise_for_status()
    client.delete(f"/api/v1/posts/{ERASED_POST_ID}").raise_for_status()
    return client


@pytest.fixture(params=["to sqlite", "to postgres"] if POSTGRES_URL else ["to sqlite"])
def empty_url(request, tmp_path):
    is_postgres = request.param == "to postgres"
    with create_postgres_database() if is_postgres else nullcontext(f"sqlite:///{tmp_path}/new.db") as url:
        yield url
        reset_engine()


@pytest.fixture
def switch_to_empty_database(empty_url, override_settings):
    def set_database_url():
        override_settings(database_url=empty_url)
        reset_engine()

    return set_database_url


@pytest.fixture
def backup_file(tmp_path):
    return tmp_path / "backup.db"


def assert_installation_works(api_client):
    assert api_client.get("/api/v1/stats").json()["waiting"]["review"] == 1
    (post,) = api_client.get("/api/v1/posts?q=lighthouse").json()["posts"]
    assert api_client.post(f"/api/v1/posts/{post['case']}/decisions", json={"action": "dismiss"}).status_code == 201
    assert api_client.get("/api/v1/stats").json()["decided"] == 2
    (new_post,) = api_client.post("/api/v1/posts", json={"posts": [{"text": "New."}]}).json()["posts"]
    assert new_post["case"] > ERASED_POST_ID
    assert verify_log().failure is None
    with pytest.raises(DBAPIError, match="append-only"), begin_transaction() as db:
        db.execute(delete(LogEntry))


def test_backup_restores_every_row_into_either_database(api_client, switch_to_empty_database, backup_file):
    assert run_database_command("backup", backup_file).exit_code == 0
    assert backup_file.stat().st_mode & 0o077 == 0
    expected_rows = read_all_rows()
    assert "not empty" in run_database_command("restore", backup_file).stderr
    switch_to_empty_database()
    assert "Unbroken" in run_database_command("restore", backup_file).stderr
    assert read_all_rows() == expected_rows
    assert_installation_works(api_client)


def test_restore_applies_erasures_of_newer_database(db, switch_to_empty_database, backup_file):
    post_id = make_case(db, "Erased by itself", source="forum", author="robin")
    make_case(db, "Kept", source="forum", author="robin")
    make_case(db, "Erased with its author", source="forum", author="wren", author_id="7")
    removed_id = make_post(db, "Removed by retention before its author was erased", source="forum", author_id="7")
    db.commit()
    run_database_command("backup", backup_file)
    db.execute(delete(Post).filter_by(id=removed_id))
    db.commit()
    erase_post_versions("ada", post_id)
    erase_author_posts("ada", Author("forum", "wren"))
    newer_url = get_database_url().render_as_string(hide_password=False)
    switch_to_empty_database()
    result = run_database_command("restore", backup_file, "--erasures-from", newer_url)
    assert "Erased 3 posts." in result.stderr
    assert "Unbroken" in result.stderr
    assert list_post_texts() == ["Kept"]


@pytest.mark.usefixtures("database")
def test_backup_and_restore_reject_wrong_files(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("Not a database. " * 100)
    assert "exists already" in run_database_command("backup", file).stderr
    assert "not a Screener backup" in run_database_command("restore", file).stderr
    assert "cannot read that database" in run_database_command("restore", file, "--erasures-from", file).stderr
    assert "does not exist" in run_database_command("restore", file, "--erasures-from", tmp_path / "missing").stderr


def test_backup_excludes_rows_written_after_it_started(api_client, database, backup_file):
    if database == "sqlite":
        pytest.skip("SQLite takes its snapshot within one statement.")

    @event.listens_for(get_engine(), "after_cursor_execute")
    def write_after_each_table(_connection, _cursor, statement, *_):
        if "pg_sequence_last_value" in statement:
            with begin_transaction() as db:
                make_case(db)

    assert run_database_command("backup", backup_file).exit_code == 0
    with open_sqlite_file(backup_file) as engine, engine.connect() as connection:
        counts = [connection.exec_driver_sql(f"SELECT count(*) FROM {name}").scalar() for name in ("posts", "cases")]
    assert counts == [2, 2]


@pytest.mark.parametrize("is_in_data_directory", [True, False], ids=["restore", "backup"])
def test_worker_deletes_copy_of_killed_process_but_not_of_running_one(tmp_path, is_in_data_directory):
    parent = ensure_data_directory() if is_in_data_directory else tmp_path
    script = (
        "import os, pathlib, sys\n"
        "from app.operations.tasks.temporary_copies import create_temporary_copy\n"
        "with create_temporary_copy(pathlib.Path(sys.argv[1])) as file:\n"
        "    print(file, flush=True)\n"
        "    os._exit(1)\n"
    )
    with create_temporary_copy(parent) as running_copy:
        process = subprocess.run([sys.executable, "-c", script, parent], capture_output=True, text=True)
        abandoned_copy = Path(process.stdout.strip())
        assert abandoned_copy.is_file()
        delete_abandoned_copies()
        assert not abandoned_copy.parent.exists()
        assert running_copy.exists()
    assert list(ensure_data_directory().iterdir()) == []


def test_move_copies_every_row(api_client, empty_url, switch_to_empty_database):
    expected_rows = read_all_rows()
    reset_engine()
    assert "Unbroken" in run_cli("database", "move", empty_url).stderr
    switch_to_empty_database()
    assert read_all_rows() == expected_rows
    assert_installation_works(api_client)


@pytest.mark.usefixtures("database")
def test_move_is_refused_while_web_process_runs(tmp_path):
    with run_server(tmp_path / "server.log", "serve", "--no-worker"):
        result = run_cli("database", "move", f"sqlite:///{tmp_path}/new.db")
    assert "still running" in result.stderr
    assert result.returncode == 1
