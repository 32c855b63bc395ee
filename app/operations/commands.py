"""`screener serve` and `screener database`. Imports are inside the commands, so that `screener --help` is fast."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.core.errors import AppError

if TYPE_CHECKING:
    from sqlalchemy import Table


@click.group()
def database() -> None:
    """Back up, restore, or move to Postgres."""


@database.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def run_backup(file: Path) -> None:
    """Write everything to one new FILE, while the app runs. It holds post text: keep it safe."""
    from app.audit.service import CLI_ACTOR_NAME
    from app.core.migrations import run_migrations
    from app.operations.tasks.backups import create_backup

    run_migrations()
    create_backup(CLI_ACTOR_NAME, file, _list_tables())
    click.echo(f"Backed up to {file.absolute()}.", err=True)


@database.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--erasures-from",
    metavar="DATABASE",
    help="A newer database or backup, as a URL or a SQLite file, whose erasures are applied to the restored data.",
)
def run_restore(file: Path, erasures_from: str | None) -> None:
    """Fill an empty database, SQLite or Postgres, from a backup, and verify its log."""
    from app.audit.service import CLI_ACTOR_NAME
    from app.operations.tasks.backups import read_tombstones, restore_backup
    from app.operations.tasks.shutdown import close_database
    from app.privacy.tasks.erasure import erase_tombstoned_posts

    tombstones = read_tombstones(erasures_from, "--erasures-from") if erasures_from else {}
    restore_backup(file, _list_tables(), tombstones)
    if erasures_from:
        click.echo(erase_tombstoned_posts(CLI_ACTOR_NAME), err=True)
    _verify_copied_log()
    close_database()
    reminder = " Posts that were erased after this backup was made are back: see --erasures-from."
    click.echo(f"Restored.{'' if erasures_from else reminder}", err=True)


@database.command("move")
@click.argument("url")
def run_move(url: str) -> None:
    """Copy this installation to the empty database at URL, and verify its log. Stop the app first."""
    from app.operations.tasks.move import move_database
    from app.operations.tasks.shutdown import close_database

    move_database(url, _list_tables())
    _verify_copied_log()
    close_database()
    click.echo(
        "Moved. Set SCREENER_DATABASE_URL to that URL, start the app, and then delete the old database.", err=True
    )


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--no-worker", is_flag=True, help="Leave screening to separate `screener worker` processes.")
def serve(host: str, port: int, no_worker: bool) -> None:
    """Migrate the database, serve the app and run a worker."""
    from app.core.migrations import run_migrations
    from app.server import open_listener, run_server

    with open_listener(host, port) as listener:
        run_migrations()
        run_server(listener, with_worker=not no_worker)


def _list_tables() -> list[Table]:
    from app.models import get_metadata
    from app.operations.table_copy import list_data_tables

    return list_data_tables(get_metadata())


def _verify_copied_log() -> None:
    from app.audit.verification import verify_log

    result = verify_log()
    if result.failure:
        raise AppError(f"The data was copied, but its log does not verify. {result}")
    click.echo(result, err=True)
