"""`screener import`."""

from pathlib import Path

import click

from app.core.errors import AppError
from app.parsers import ParseOptions, add_parse_options

MAX_PRINTED_ISSUES = 20


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@add_parse_options
def import_file(file: Path, parse_options: ParseOptions) -> None:
    """Add a file of posts as a batch. Returns once they are stored; a worker screens them."""
    from app.audit.service import CLI_ACTOR_NAME
    from app.batches.enums import BatchState
    from app.batches.queries import get_batch, list_row_issues
    from app.batches.service import sanitize_file_name
    from app.batches.tasks import submit_batch
    from app.core.db import begin_transaction
    from app.core.logging import configure_logging
    from app.core.migrations import run_migrations
    from app.worker.queues import install_enqueue_listener

    configure_logging()
    run_migrations()
    install_enqueue_listener()
    with file.open("rb") as content:
        batch = submit_batch(CLI_ACTOR_NAME, content, sanitize_file_name(file.name), parse_options, import_now=True)
    with begin_transaction() as db:
        batch = get_batch(db, batch.id)
        issues = list_row_issues(db, batch.id, MAX_PRINTED_ISSUES)
    for issue in issues:
        click.echo(f"Line {issue.line} {'refused' if issue.refused else 'kept'}: {issue.reason}", err=True)
    if (omitted_count := batch.refused + batch.warnings - len(issues)) > 0:
        click.echo(f"{omitted_count:,} more such lines are on the batch's page.", err=True)
    counts = f"{batch.stored:,} stored, {batch.duplicates:,} duplicates, {batch.refused:,} refused"
    if batch.state != BatchState.READ:
        raise AppError(f"Batch {batch.id} stopped with {counts}. {batch.error or f'It is now {batch.state}.'}")
    click.echo(f"Batch {batch.id}: {counts}.", err=True)
