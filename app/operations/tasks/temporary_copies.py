"""Directories for the partial copy that a backup or restore makes, which are deleted even if it is killed.

The process holds a lock file in its directory, and the operating system releases that lock when the process dies. A
pointer file in the data directory lets a worker find a directory that is elsewhere.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from app.core.db import ensure_data_directory

_COPY_NAME = "backup.db"
_PREFIX = ".screener-backup-"
_RELEASE_0_1_0_RESTORE_PREFIX = "restore-"
_POINTER_SUFFIX = ".pointer"


@contextmanager
def create_temporary_copy(parent: Path) -> Iterator[Path]:
    """Yield the path of an empty file, in a new private directory under `parent`."""
    _delete_unlocked_directories(parent, _PREFIX)
    directory = Path(mkdtemp(prefix=_PREFIX, dir=parent)).absolute()
    pointer = ensure_data_directory() / f"{directory.name}{_POINTER_SUFFIX}"
    try:
        with FileLock(directory / "lock"):
            pointer.write_bytes(bytes(directory))
            (directory / _COPY_NAME).touch(0o600)
            yield directory / _COPY_NAME
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        pointer.unlink(missing_ok=True)


def delete_abandoned_copies() -> None:
    """Delete the directories of backups and restores that are no longer running."""
    data_directory = ensure_data_directory()
    for pointer in data_directory.glob(f"{_PREFIX}*{_POINTER_SUFFIX}"):
        parent = Path(pointer.read_text(errors="surrogateescape")).parent
        _delete_unlocked_directories(parent, _PREFIX)
        if parent.is_absolute() and parent.is_dir() and not (parent / pointer.stem).exists():
            pointer.unlink(missing_ok=True)
    _delete_unlocked_directories(data_directory, _RELEASE_0_1_0_RESTORE_PREFIX)


def _delete_unlocked_directories(parent: Path, prefix: str) -> None:
    for directory in parent.glob(f"{prefix}{'?' * 8}/"):  # mkdtemp appends eight characters.
        if (directory / _COPY_NAME).exists():
            with suppress(Timeout, PermissionError), FileLock(directory / "lock", blocking=False):
                shutil.rmtree(directory)
