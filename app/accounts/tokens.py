"""API tokens."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Row, delete, select, update
from sqlalchemy.orm import Session

from app.accounts.models import ApiToken, User
from app.accounts.permissions import Actor, SourceActor
from app.accounts.secrets import generate_secret, hash_secret
from app.accounts.validation import validate_name
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.clock import get_utc_now
from app.core.errors import ConflictError, NotFoundError, UnauthenticatedError

SOURCE_ACTOR_PREFIX = "source:"  # The audit log's actor name for a source token. User names cannot use it.


def create_user_token(db: Session, user: User, actor_name: str, label: str = "") -> str:
    if not user.active:
        raise ConflictError(f"{user.name} is deactivated.")
    return _create_token(db, ApiToken(user_id=user.id), user.name, actor_name, label)


def create_source_token(db: Session, source: str, actor_name: str, label: str = "") -> str:
    source = validate_name(source, "source's name")
    return _create_token(db, ApiToken(source=source), SOURCE_ACTOR_PREFIX + source, actor_name, label)


def _create_token(db: Session, token: ApiToken, owner: str, actor_name: str, label: str) -> str:
    key = f"screener_{generate_secret()}"  # The prefix lets secret scanners find a leaked one.
    token.label = label.strip() and validate_name(label, "label")
    token.digest, token.ending, token.created_by = hash_secret(key), key[-4:], actor_name
    db.add(token)
    db.flush()
    _record_token_event(db, "create", token, owner, actor_name)
    return key


def _record_token_event(db: Session, action: str, token: ApiToken, owner: str, actor_name: str) -> None:
    record_event(
        db,
        AuditEvent.TOKEN,
        actor_name,
        action=action,
        details={"token": token.id, "owner": owner, "label": token.label},
    )


def list_tokens(db: Session, user_id: int | None = None) -> Sequence[Row[ApiToken, str]]:
    """Return (token, user name) rows, newest first. The user name is None for a source token."""
    tokens = select(ApiToken, User.name).outerjoin(User).order_by(ApiToken.id.desc())
    return db.execute(tokens if user_id is None else tokens.where(ApiToken.user_id == user_id)).all()


def revoke_token(db: Session, token_id: int, actor_name: str, *, owner_id: int | None = None) -> None:
    filters = {"id": token_id} if owner_id is None else {"id": token_id, "user_id": owner_id}
    if not _revoke_tokens(db, actor_name, **filters):
        raise NotFoundError(f"There is no token {token_id}. It may be revoked already.")


def revoke_user_tokens(db: Session, user_id: int, actor_name: str) -> None:
    _revoke_tokens(db, actor_name, user_id=user_id)


def _revoke_tokens(db: Session, actor_name: str, **filters: int) -> bool:
    revoked_tokens = db.scalars(delete(ApiToken).filter_by(**filters).returning(ApiToken)).all()
    for token in revoked_tokens:
        owner = SOURCE_ACTOR_PREFIX + token.source if token.source else db.get_one(User, token.user_id).name
        _record_token_event(db, "revoke", token, owner, actor_name)
    return bool(revoked_tokens)


def authenticate_token(db: Session, key: str) -> Actor | SourceActor:
    """Return the owner of the token `key`, and update its `used_at` at most once a minute."""
    statement = select(ApiToken, User).outerjoin(User).where(ApiToken.digest == hash_secret(key))
    token, user = db.execute(statement).first() or (None, None)
    if token is None or (user and not user.active):
        raise UnauthenticatedError("This API token is unknown or revoked.")
    if token.used_at is None or get_utc_now() - token.used_at > timedelta(minutes=1):
        db.execute(update(ApiToken).filter_by(id=token.id).values(used_at=get_utc_now()))
    return user.as_actor() if user else SourceActor(SOURCE_ACTOR_PREFIX + str(token.source), str(token.source))
