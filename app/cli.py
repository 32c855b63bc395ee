"""The `screener` command."""

from pkgutil import resolve_name
from typing import Any

import click

from app.core.errors import AppError

# Imported on first use, so that `screener score` loads neither the database nor the web stack.
COMMANDS = {
    "serve": "app.operations.commands:serve",
    "demo": "app.demo.commands:demo",
    "worker": "app.worker.commands:start_worker",
    "score": "app.screenings.commands:score_file",
    "import": "app.batches.commands:import_file",
    "user": "app.accounts.commands:user_group",
    "token": "app.accounts.commands:token_group",
    "audit": "app.audit.commands:audit",
    "privacy": "app.privacy.commands:privacy",
    "database": "app.operations.commands:database",
    "tuning": "app.tuning.commands:tuning",
    "model": "app.study.commands:model_group",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AppError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # Click exits without a message, as `| head` expects.
        except OSError as error:
            raise click.ClickException(str(error)) from None
        except click.ClickException, click.Abort, click.exceptions.Exit:
            raise
        except Exception as error:
            from sqlalchemy.exc import OperationalError  # A late import: commands without a database start faster.

            if not isinstance(error, OperationalError):
                raise
            raise click.ClickException(f"The database failed: {str(error.orig).splitlines()[0]}") from None


@click.group(cls=LazyGroup)
@click.version_option(package_name="social-media-screener")
def main() -> None:
    """Find posts that show suicide risk, distress or cyberbullying. A screening aid, not a diagnosis."""
