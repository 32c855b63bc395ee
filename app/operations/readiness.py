"""Whether this process can store posts."""

from pathlib import Path
from tempfile import TemporaryFile

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db import get_database_url, is_postgres
from app.core.errors import AppError
from app.posts.models import Post

_PROBE_BYTES = 1 << 20


class StorageUnavailableError(AppError):
    status = 503
    code = "unavailable"


def check_storage(db: Session) -> None:
    """Raise StorageUnavailableError or OperationalError unless the database can be read and its files can grow."""
    db.execute(select(Post.id).limit(1))
    if is_postgres():
        # A new table needs a new block on disk, unlike a row, which may fit in an existing block.
        db.connection().exec_driver_sql("CREATE TEMPORARY TABLE readiness_probe ON COMMIT DROP AS SELECT 1")
    else:
        _check_sqlite_can_grow(Path(str(get_database_url().database)))


def _check_sqlite_can_grow(database_file: Path) -> None:
    """Write to a temporary file beside `database_file`, so that the check does not need SQLite's write lock."""
    try:
        with TemporaryFile(dir=database_file.parent) as probe:
            probe.seek(database_file.stat().st_size)  # Also detects a limit on file size. The file is sparse.
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        raise StorageUnavailableError(f"The database's disk cannot be written to: {error.strerror}.") from None
