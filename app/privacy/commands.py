"""`screener privacy`."""

import sys
from collections.abc import Callable, Sequence

import click

from app.audit.service import CLI_ACTOR_NAME
from app.core.db import begin_transaction
from app.core.errors import AppError, ConflictError
from app.core.migrations import run_migrations
from app.core.text import clean_text
from app.policy.service import load_policy
from app.posts.authors import Author, list_post_version_ids
from app.privacy.erasure import find_author_to_erase, plan_erasure
from app.privacy.retention import MAX_RETENTION_DAYS, RetentionSettings, set_retention_periods
from app.privacy.tasks.author_export import export_author
from app.privacy.tasks.compaction import DatabaseBusyError
from app.privacy.tasks.erasure import erase_author_posts, erase_post_versions
from app.privacy.tasks.retention import apply_retention
from app.privacy.tasks.scrubbing import compact_database

FOREVER = "forever"

_yes_option = click.option("--yes", "is_confirmed", is_flag=True, help="Do not ask for confirmation.")


def _add_author_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--author-id", help="The platform's id, instead of NAME or to select a namesake.")(command)
    command = click.option("--source", required=True, help="The source that the author posts on.")(command)
    return click.argument("name", required=False)(command)


def _build_author(source: str, name: str | None, author_id: str | None) -> Author:
    return Author(clean_text(source), name and clean_text(name), author_id and clean_text(author_id))


def _confirm_erasure(post_ids: Sequence[int]) -> None:
    with begin_transaction() as db:
        plan = plan_erasure(db, post_ids)
    plan.raise_if_blocked()
    click.echo(f"Posts to erase: {len(post_ids):,}", err=True)
    if plan.at_risk_ids:
        click.echo(f"Of these, high-risk cases or follow-ups that are still open: {len(plan.at_risk_ids):,}", err=True)
    if plan.draft_count:
        click.echo("Unstarted uploads are discarded too, if they contain these posts.", err=True)
    click.confirm("This cannot be undone. Continue?", abort=True, err=True)


def _parse_days(value: str) -> int | None:
    if value == FOREVER:
        return None
    if not (value.isdecimal() and len(value) < 10 and 1 <= int(value) <= MAX_RETENTION_DAYS):
        raise AppError(f"A period is a number of days from 1 to {MAX_RETENTION_DAYS:,}, or `{FOREVER}`.")
    return int(value)


@click.group()
def privacy() -> None:
    """Erase posts, export what is held on an author, and set retention."""


@privacy.command("erase-post")
@click.argument("case", type=click.IntRange(1, 2**63 - 1))
@_yes_option
def erase_post(case: int, is_confirmed: bool) -> None:
    """Erase a post, with all its versions."""
    run_migrations()
    if not is_confirmed:
        with begin_transaction() as db:
            post_ids = list_post_version_ids(db, case)
        _confirm_erasure(post_ids)
    click.echo(erase_post_versions(CLI_ACTOR_NAME, case), err=True)


@privacy.command("erase-author")
@_add_author_options
@click.option("--allow-no-posts", is_flag=True, help="Record the erasure even if no post of this author is stored.")
@_yes_option
def erase_author(
    name: str | None, source: str, author_id: str | None, allow_no_posts: bool, is_confirmed: bool
) -> None:
    """Erase everything from an author of a source."""
    run_migrations()
    author = _build_author(source, name, author_id)
    if not is_confirmed:
        with begin_transaction() as db:
            post_ids = find_author_to_erase(db, author, allow_no_posts=allow_no_posts).posts
        _confirm_erasure(post_ids)
    click.echo(erase_author_posts(CLI_ACTOR_NAME, author, allow_no_posts=allow_no_posts), err=True)


@privacy.command("export-author")
@_add_author_options
def print_author_export(name: str | None, source: str, author_id: str | None) -> None:
    """Print everything held on an author, as JSON."""
    run_migrations()
    sys.stdout.buffer.writelines(export_author(CLI_ACTOR_NAME, _build_author(source, name, author_id)))


@privacy.command("retention")
@click.option("--cleared", "cleared_days", metavar=f"DAYS|{FOREVER}", help="How long to keep cleared posts.")
@click.option("--decided", "decided_days", metavar=f"DAYS|{FOREVER}", help="How long to keep decided posts.")
@click.option("--apply", "should_apply", is_flag=True, help="Remove expired posts now, as a worker does every hour.")
def configure_retention(should_apply: bool, **periods: str | None) -> None:
    """Show or set how long posts are kept."""
    changes = {name: _parse_days(value) for name, value in periods.items() if value is not None}
    run_migrations()
    with begin_transaction() as db:
        settings = load_policy(db, RetentionSettings)
        if changes:
            settings = set_retention_periods(db, CLI_ACTOR_NAME, **settings.model_dump(exclude={"chosen"}) | changes)
    if not settings.chosen:
        click.echo("Not chosen yet: everything is kept.")
        return
    for title, days in (("Cleared", settings.cleared_days), ("Decided", settings.decided_days)):
        click.echo(f"{title} posts are kept for {f'{days} days' if days else 'ever'}.")
    if should_apply:
        click.echo(f"Posts removed: {apply_retention():,}", err=True)


@privacy.command("compact")
def run_compaction() -> None:
    """Rewrite the database, so that no fragment of a removed post remains. New posts wait meanwhile."""
    run_migrations()
    try:
        compact_database()
    except DatabaseBusyError:
        raise ConflictError(
            "Another connection has a transaction open, such as a backup. Try again after it."
        ) from None
    click.echo("Done.", err=True)
