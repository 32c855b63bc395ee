"""Helpers that inspect what is stored, and import files."""

import shutil
import subprocess
import time
from io import BytesIO

from sqlalchemy import select
from time_machine import travel

from app.batches.tasks import submit_batch
from app.core.db import begin_transaction, ensure_data_directory, get_database_url, is_postgres
from app.parsers import ParseOptions
from app.posts.models import Post
from app.privacy.residual_data import ResidualDataStatus, get_residual_data_status
from app.privacy.tasks.scrubbing import run_periodic_scrub
from testkit.processes import wait_until


def import_csv(content, name="forum.csv", source="forum"):
    """Import `content` as a batch, and return the batch's id."""
    return submit_batch("ada", BytesIO(content.encode()), name, ParseOptions(source=source), import_now=True).id


def list_post_ids(db):
    db.commit()
    post_ids = sorted(db.scalars(select(Post.id)))
    db.commit()
    return post_ids


def list_post_texts():
    with begin_transaction() as db:
        return sorted(db.scalars(select(Post.text)))


def run_scrub_after_grace_period():
    """Run the worker's periodic scrub, and return the resulting status."""
    with travel(time.time() + 61):
        run_periodic_scrub()
    with begin_transaction() as db:
        return get_residual_data_status(db)


def wait_until_scrubbed():
    """A transaction in another test's database on the same Postgres server can delay the scrub."""
    wait_until(lambda: run_scrub_after_grace_period() is ResidualDataStatus.NONE, timeout=30)


def find_stored_words(words):
    """Return the `words` that occur in the data directory, or in Postgres's dump or table files."""
    files = [path for path in ensure_data_directory().rglob("*") if path.is_file()]
    # Closing a database file in this process would release SQLite's locks on it, so a subprocess reads the files.
    content = subprocess.run(["cat", "/dev/null", *files], capture_output=True, check=True).stdout
    if is_postgres():
        url = get_database_url().set(drivername="postgresql").render_as_string(hide_password=False)
        content += subprocess.run([shutil.which("pg_dump"), url], capture_output=True, check=True).stdout
        content += _read_postgres_files()
    return [word for word in words if word.encode() in content or word.encode().hex().encode() in content]


def _read_postgres_files():
    with begin_transaction() as db:
        db.connection().exec_driver_sql("CHECKPOINT")
        files = db.connection().exec_driver_sql(
            "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class WHERE relkind IN ('r', 't', 'i')"
            " AND NOT relisshared AND relpersistence = 'p'"
        )
        return b"".join(files.scalars())
