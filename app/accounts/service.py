"""Writes that create users and change their roles and credentials."""

from sqlalchemy import exists, or_, select, update
from sqlalchemy.orm import Session, aliased

from app.accounts.enums import LinkPurpose
from app.accounts.links import issue_link, revoke_links
from app.accounts.models import User, normalize_username
from app.accounts.passwords import hash_password
from app.accounts.permissions import Actor, Role
from app.accounts.queries import get_user_by_name
from app.accounts.sessions import revoke_user_sessions
from app.accounts.tokens import SOURCE_ACTOR_PREFIX, create_user_token, revoke_user_tokens
from app.accounts.validation import validate_name
from app.audit.enums import AuditEvent
from app.audit.service import CLI_ACTOR_NAME, SYSTEM_ACTOR_NAME, record_event
from app.core.db import build_insert
from app.core.errors import AppError, ConflictError


def record_account_event(db: Session, action: str, account: str, actor_name: str, **details: str) -> None:
    record_event(db, AuditEvent.ACCOUNT, actor_name, action=action, details={"account": account, **details})


def add_user(db: Session, name: str, role: Role | str, password: str | None, actor_name: str) -> Actor:
    name = validate_name(name, "name")
    if normalize_username(name) in (CLI_ACTOR_NAME, SYSTEM_ACTOR_NAME) or normalize_username(name).startswith(
        SOURCE_ACTOR_PREFIX
    ):
        raise AppError(f"The name “{name}” is reserved for automatic entries in the log. Choose another.")
    password_hash = None if password is None else hash_password(password)
    statement = build_insert(User).values(
        name=name, folded_name=normalize_username(name), role=Role(role), password_hash=password_hash
    )
    user = db.scalar(statement.on_conflict_do_nothing().returning(User))
    if user is None:
        raise ConflictError(f"There is already an account named {get_user_by_name(db, name).name}.")
    record_account_event(db, "add", name, actor_name, role=user.role)
    return user.as_actor()


def invite_user(db: Session, name: str, role: Role, actor_name: str) -> str:
    """Add a user without credentials, and return the URL path of the invitation link."""
    return issue_link(db, add_user(db, name, role, None, actor_name).id, LinkPurpose.WELCOME)


def reset_user_credentials(db: Session, user: User, actor_name: str) -> str:
    """Revoke all of the user's credentials, and return the URL path of a link for setting new ones."""
    _require_active(user)
    db.execute(update(User).filter_by(id=user.id).values(password_hash=None, sso_identity=None))
    revoke_user_sessions(db, user.id)
    record_account_event(db, "reset", user.name, actor_name)
    revoke_user_tokens(db, user.id, actor_name)
    return issue_link(db, user.id, LinkPurpose.WELCOME)


def set_user_password(db: Session, user: User, password_hash: str, actor_name: str, *, keep_session: str = "") -> None:
    """Set the password, and revoke the user's links and all sessions except the one with the key `keep_session`."""
    _require_active(user)
    db.execute(update(User).filter_by(id=user.id).values(password_hash=password_hash))
    revoke_user_sessions(db, user.id, except_key=keep_session)
    revoke_links(db, user.id)
    record_account_event(db, "password", user.name, actor_name)


def set_password_retention(db: Session, user: User, keeps_password: bool, actor_name: str) -> None:
    """Set whether the user may have a password while linked to single sign-on. If not, delete it once linked."""
    statement = update(User).filter_by(id=user.id, keeps_password=not keeps_password)
    if db.scalar(statement.values(keeps_password=keeps_password).returning(User.id)):
        record_account_event(db, "keep_password" if keeps_password else "drop_password", user.name, actor_name)
    delete_password_if_linked(db, user)


def delete_password_if_linked(db: Session, user: User) -> None:
    """Delete the password of a user who is linked to single sign-on, unless `keeps_password` is set."""
    statement = update(User).filter_by(id=user.id, keeps_password=False).where(User.sso_identity.is_not(None))
    db.execute(statement.values(password_hash=None))


def _require_active(user: User) -> None:
    if not user.active:
        raise ConflictError(f"{user.name} is deactivated. Activate the account first.")


def set_user_role(db: Session, user: User, role: Role, actor_name: str) -> None:
    if (before := user.role) != role:
        _update_unless_last_admin(db, user, role=role)
        record_account_event(db, "role", user.name, actor_name, before=before, role=role)


def deactivate_user(db: Session, user: User, actor_name: str) -> None:
    if user.active:
        _update_unless_last_admin(db, user, active=False)
        revoke_user_sessions(db, user.id)
        revoke_links(db, user.id)
        record_account_event(db, "deactivate", user.name, actor_name)
        revoke_user_tokens(db, user.id, actor_name)


def activate_user(db: Session, user: User, actor_name: str) -> None:
    if db.scalar(update(User).filter_by(id=user.id, active=False).values(active=True).returning(User.id)):
        record_account_event(db, "activate", user.name, actor_name)


def _update_unless_last_admin(db: Session, user: User, **values: object) -> None:
    # The row locks serialize two admins who demote each other, so that the second sees the first one's update.
    db.execute(select(User.id).order_by(User.id).with_for_update(key_share=True))
    other_user = aliased(User)
    has_joined = or_(other_user.password_hash.is_not(None), other_user.signed_in_at.is_not(None))
    another_admin = exists().where(
        other_user.id != user.id, other_user.role == Role.ADMIN, other_user.active, has_joined
    )
    statement = update(User).filter_by(id=user.id).where(or_(User.role != Role.ADMIN, ~User.active, another_admin))
    if db.scalar(statement.values(values).returning(User.id)) is None:
        raise ConflictError(f"{user.name} is the last admin. Make someone else an admin first, and let them sign in.")


def create_token_for_username(db: Session, name: str, actor_name: str, label: str = "") -> str:
    return create_user_token(db, get_user_by_name(db, name), actor_name, label)


def create_sign_in_link(db: Session, actor: Actor) -> str:
    """Return the URL path of a one-time link that signs in as `actor` on GET."""
    return issue_link(db, actor.id, LinkPurpose.SIGN_IN)
