"""`screener audit`."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import click
from pydantic import ValidationError

from app.audit.enums import AuditEvent, LogExportFormat
from app.audit.export import export_log
from app.audit.schemas import LogExportQuery
from app.audit.service import CLI_ACTOR_NAME
from app.audit.verification import verify_export, verify_log, verify_log_against_export
from app.core.errors import AppError
from app.core.migrations import run_migrations


@click.group()
def audit() -> None:
    """Export and verify the log."""


@audit.command("export")
@click.option("--format", type=click.Choice([kind.value for kind in LogExportFormat]), default="csv", show_default=True)
@click.option("--from", metavar="WHEN", help="A date, or a time with or without an offset. UTC by default.")
@click.option("--until", metavar="WHEN", help="The same. A date takes in that whole day.")
@click.option(
    "--event", type=click.Choice([event.value for event in AuditEvent]), metavar="EVENT", help="Such as decision."
)
@click.option("--moderator", metavar="NAME", help="The account that acted.")
@click.option("--action", help="Such as confirm, dismiss or recategorize.")
@click.option("--flag", help="Such as suicide.")
@click.option("--batch", type=int)
@click.option("--case", type=int)
@click.option("--with-text", is_flag=True, help="Add post text, authors, notes and other quotes. Asking is logged.")
def export_command(**options: Any) -> None:
    """Print the log, oldest entry first. Only JSONL with no filters can be verified later."""
    try:
        query = LogExportQuery.model_validate(options)
    except ValidationError as error:
        first_error = error.errors()[0]
        raise AppError(f"--{first_error['loc'][0]}: {first_error['msg']}") from None
    log_filter = query.to_filter()
    run_migrations()
    sys.stdout.buffer.writelines(export_log(CLI_ACTOR_NAME, query.format, log_filter, with_text=query.with_text))
    sys.stdout.buffer.flush()


@audit.command("verify")
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--against", type=click.File("rb"), help="Also check that the live log still holds this earlier export.")
def verify_command(file: IO[bytes] | None, against: IO[bytes] | None) -> None:
    """Check the live log, or FILE, an unfiltered JSONL export, with no database. Exits with 1 when it is broken."""
    if file and against:
        raise AppError("Give FILE to check an export, or --against FILE to check the live log, but not both.")
    if file:
        result = verify_export(file)
    else:
        run_migrations()
        with _make_seekable(against) as export_file:
            result = verify_log_against_export(export_file) if export_file else verify_log()
    if result.failure:
        raise AppError(str(result))
    click.echo(result)


@contextmanager
def _make_seekable(file: IO[bytes] | None) -> Iterator[IO[bytes] | None]:
    if file is None or file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy
