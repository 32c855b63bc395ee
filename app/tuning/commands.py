"""`screener tuning`."""

import sys
import time

import click

from app.audit.service import CLI_ACTOR_NAME
from app.core.db import begin_transaction
from app.core.errors import AppError
from app.core.migrations import run_migrations
from app.core.pagination import MAX_ID
from app.tuning.comparison import COMPARISON_TITLES, ModelComparison
from app.tuning.enums import TuningRunState
from app.tuning.queries import get_promotion_blocked_reason, get_refit
from app.tuning.schemas import RescreenFilter
from app.tuning.service import create_refit, create_rescreen, promote_refit, rollback_refit, set_thresholds
from app.tuning.tasks.refits import run_next_refit
from app.tuning.tasks.training_data import export_training_file
from app.tuning.thresholds import get_shipped_thresholds, parse_threshold_percentages

_ROW_ID = click.IntRange(1, MAX_ID)
_POLL_INTERVAL_SECONDS = 0.5


@click.group()
def tuning() -> None:
    """Set thresholds, learn from decisions, and screen posts again."""


@tuning.command("thresholds")
@click.argument("assignments", nargs=-1, metavar="[FLAG=PERCENT]...")
def thresholds_command(assignments: tuple[str, ...]) -> None:
    """Print the version in use and its thresholds, after setting any that are given, such as anxiety=70."""
    requested = parse_threshold_percentages(dict(assignment.partition("=")[::2] for assignment in assignments))
    run_migrations()
    with begin_transaction() as db:
        current = set_thresholds(db, CLI_ACTOR_NAME, requested)
    click.echo(f"version {current.version}")
    for key, threshold in (get_shipped_thresholds() | current.thresholds).items():
        click.echo(f"{key}={threshold * 100:g}")


@tuning.command("refit")
@click.option("--keep-risk", is_flag=True, help="Leave the suicide-risk score as it is.")
def refit_command(keep_risk: bool) -> None:
    """Fit a candidate to the team's decisions, and compare it with the model in use. Needs no worker."""
    run_migrations()
    with begin_transaction() as db:
        refit = create_refit(db, CLI_ACTOR_NAME, keeps_risk=keep_risk)
    while refit.running:
        if not run_next_refit():
            time.sleep(_POLL_INTERVAL_SECONDS)  # A worker holds the lease.
        with begin_transaction() as db:
            refit = get_refit(db, refit.id)
            blocked_reason = get_promotion_blocked_reason(db, refit)
    if refit.state != TuningRunState.DONE:
        raise AppError(refit.error or f"Refit {refit.id} was cancelled.")
    comparison = ModelComparison.model_validate(refit.comparison)
    for heading, counts in (("Held-out decisions", comparison.held_out), ("Safety set", comparison.safety)):
        click.echo(f"{heading:<36}{'Posts':>7}{'In use':>8}{'Candidate':>11}")
        for name, count in counts:
            click.echo(f"  {COMPARISON_TITLES[name]:<34}{count.posts:>7}{count.current:>8}{count.candidate:>11}")
    if blocked_reason:
        raise AppError(f"Refit {refit.id} cannot be promoted. {blocked_reason}")
    click.echo(f"To use it, run: screener tuning promote {refit.id}", err=True)


@tuning.command("promote")
@click.argument("refit_id", metavar="REFIT", type=_ROW_ID)
def promote_command(refit_id: int) -> None:
    """Put a candidate to use on every worker."""
    run_migrations()
    with begin_transaction() as db:
        version = promote_refit(db, CLI_ACTOR_NAME, refit_id).version
    click.echo(f"Version {version} is in use.", err=True)


@tuning.command("rollback")
@click.option("--to-shipped", is_flag=True, help="Go back to the model's own heads, past any earlier refit.")
def rollback_command(to_shipped: bool) -> None:
    """Go back to the heads that the last promotion replaced."""
    run_migrations()
    with begin_transaction() as db:
        version = rollback_refit(db, CLI_ACTOR_NAME, to_shipped=to_shipped).version
    click.echo(f"Version {version} is in use.", err=True)


@tuning.command("rescreen")
@click.option("--from", "since", default="", metavar="WHEN", help="Posted at or after this date or time.")
@click.option("--until", default="", metavar="WHEN", help="A date takes in that whole day.")
@click.option("--source", default="")
@click.option("--batch", type=_ROW_ID)
def rescreen_command(since: str, until: str, source: str, batch: int | None) -> None:
    """Have the workers screen posts again with the version in use. With no options, every post."""
    filters = RescreenFilter.model_construct(since=since, until=until, source=source, batch=batch)
    run_migrations()
    with begin_transaction() as db:
        post_count = create_rescreen(db, CLI_ACTOR_NAME, filters).post_count
    click.echo(f"Posts that will be screened again: {post_count:,}.", err=True)


@tuning.command("export")
def export_command() -> None:
    """Print the decisions, with post text, as JSON Lines for `screener model train`."""
    run_migrations()
    sys.stdout.buffer.writelines(export_training_file(CLI_ACTOR_NAME))
    sys.stdout.buffer.flush()
