"""The `screener user` and `screener token` commands, which need no running server and no account."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click
from sqlalchemy.orm import Session

from app.accounts.links import LINK_LIFETIME_DAYS
from app.accounts.models import User
from app.accounts.passwords import hash_password
from app.accounts.permissions import Role
from app.accounts.queries import get_user_by_name, list_users
from app.accounts.service import (
    activate_user,
    add_user,
    create_token_for_username,
    deactivate_user,
    invite_user,
    reset_user_credentials,
    set_password_retention,
    set_user_password,
    set_user_role,
)
from app.accounts.tokens import SOURCE_ACTOR_PREFIX, create_source_token, list_tokens, revoke_token
from app.audit.service import CLI_ACTOR_NAME
from app.core.db import begin_transaction
from app.core.errors import AppError
from app.core.migrations import run_migrations
from app.core.settings import get_settings
from app.review.service import release_user_assignments

_ROLES = click.Choice([role.value for role in Role])
_name_argument = click.argument("name")
_password_stdin_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from stdin. Default: prompt."
)


@contextmanager
def _open_database() -> Iterator[Session]:
    run_migrations()
    with begin_transaction() as db:
        yield db


@contextmanager
def _edit_user(name: str) -> Iterator[tuple[Session, User]]:
    """Yield a session and the user. Afterwards, release the assignments of a user who can no longer review."""
    with _open_database() as db:
        user = get_user_by_name(db, name)
        yield db, user
        if not user.can_review:
            release_user_assignments(db, user.id)


def _read_password(from_stdin: bool) -> str:
    if not from_stdin:
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    try:
        # PowerShell and Notepad write a byte order mark.
        return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise AppError("The password on stdin is not UTF-8.") from None


def _print_message(message: str) -> None:
    click.echo(message, err=True)


def _print_link(path: str) -> None:
    _print_message(f"This link works once, for {LINK_LIFETIME_DAYS} days:")
    click.echo(str(get_settings().public_url or "http://127.0.0.1:8000").rstrip("/") + path)


@click.group("user")
def user_group() -> None:
    """Add people and change their accounts."""


@user_group.command()
@_name_argument
@click.option("--role", type=_ROLES, required=True)
@_password_stdin_option
def add(name: str, role: str, password_stdin: bool) -> None:
    """Add an account with a password."""
    password = _read_password(password_stdin)
    with _open_database() as db:
        user = add_user(db, name, role, password, CLI_ACTOR_NAME)
    _print_message(f"Added {user.name} as {role}.")


@user_group.command()
@_name_argument
@click.option("--role", type=_ROLES, required=True)
def invite(name: str, role: str) -> None:
    """Add an account, and print a link at which its owner chooses how to sign in."""
    with _open_database() as db:
        path = invite_user(db, name, Role(role), CLI_ACTOR_NAME)
    _print_link(path)


@user_group.command("list")
def print_users() -> None:
    """Print each account's name, role and state, separated by tabs."""
    with _open_database() as db:
        for user in list_users(db):
            click.echo(f"{user.name}\t{user.role}\t{'active' if user.active else 'deactivated'}")


@user_group.command("password")
@_name_argument
@_password_stdin_option
def set_password(name: str, password_stdin: bool) -> None:
    """Set a new password, and sign the account out everywhere."""
    password_hash = hash_password(_read_password(password_stdin))
    with _open_database() as db:
        user = get_user_by_name(db, name)
        set_user_password(db, user, password_hash, CLI_ACTOR_NAME)
        if user.sso_identity:
            set_password_retention(db, user, True, CLI_ACTOR_NAME)
    _print_message(
        f"Changed the password of {name}." + (" It works beside single sign-on." if user.sso_identity else "")
    )


@user_group.command("keep-password")
@_name_argument
@click.option("--off", is_flag=True, help="Remove the password once the account uses single sign-on (the default).")
def keep_password(name: str, off: bool) -> None:
    """Let the account keep its password when it is connected to single sign-on."""
    with _open_database() as db:
        set_password_retention(db, get_user_by_name(db, name), not off, CLI_ACTOR_NAME)
    _print_message(f"{name} {'does not keep' if off else 'keeps'} a password beside single sign-on.")


@user_group.command()
@_name_argument
def reset(name: str) -> None:
    """Remove the account's password, single sign-on, sessions and tokens, and print a link to start over."""
    with _open_database() as db:
        path = reset_user_credentials(db, get_user_by_name(db, name), CLI_ACTOR_NAME)
    _print_link(path)


@user_group.command("role")
@_name_argument
@click.argument("role", type=_ROLES)
def set_role(name: str, role: str) -> None:
    """Change the account's role."""
    with _edit_user(name) as (db, user):
        set_user_role(db, user, Role(role), CLI_ACTOR_NAME)
    _print_message(f"The role of {user.name} is now {role}.")


@user_group.command()
@_name_argument
def deactivate(name: str) -> None:
    """End the account's access, and free its cases and follow-ups."""
    with _edit_user(name) as (db, user):
        deactivate_user(db, user, CLI_ACTOR_NAME)
    _print_message(f"{user.name} is deactivated.")


@user_group.command()
@_name_argument
def activate(name: str) -> None:
    """Let a deactivated account sign in again."""
    with _open_database() as db:
        activate_user(db, get_user_by_name(db, name), CLI_ACTOR_NAME)
    _print_message(f"{name} is active.")


@click.group("token")
def token_group() -> None:
    """Make and revoke API tokens."""


@token_group.command()
@_name_argument
@click.option("--source", is_flag=True, help="NAME is a source: the token only submits its posts.")
@click.option("--label", default="", help="What the token is for.")
def create(name: str, source: bool, label: str) -> None:
    """Print a new token, which acts as the account NAME."""
    with _open_database() as db:
        key = (create_source_token if source else create_token_for_username)(db, name, CLI_ACTOR_NAME, label)
    click.echo(key)


@token_group.command("list")
def print_tokens() -> None:
    """Print each token's number, owner, last characters and label, separated by tabs."""
    with _open_database() as db:
        for token, user_name in list_tokens(db):
            owner = user_name or f"{SOURCE_ACTOR_PREFIX}{token.source}"
            click.echo(f"{token.id}\t{owner}\t{token.ending}\t{token.label}")


@token_group.command()
@click.argument("number", type=click.IntRange(1, 2**63 - 1))
def revoke(number: int) -> None:
    """Revoke the token with that NUMBER in `screener token list`."""
    with _open_database() as db:
        revoke_token(db, number, CLI_ACTOR_NAME)
    _print_message(f"Revoked token {number}.")
