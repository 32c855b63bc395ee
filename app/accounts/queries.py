"""Read queries of the accounts package."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.accounts.models import User, normalize_username
from app.accounts.permissions import Role
from app.accounts.validation import validate_name
from app.core.errors import NotFoundError


def find_user(db: Session, name: str) -> User | None:
    return db.scalar(select(User).filter_by(folded_name=normalize_username(name)))


def get_user_by_name(db: Session, name: str) -> User:
    user = find_user(db, validate_name(name, "name"))
    if user is None:
        raise NotFoundError(f"There is no account named {name}.")
    return user


def get_user(db: Session, user_id: int) -> User:
    user = db.get(User, user_id)
    if user is None:
        raise NotFoundError(f"Account {user_id} does not exist.")
    return user


def list_users(db: Session) -> Sequence[User]:
    return db.scalars(select(User).order_by(User.active.desc(), User.folded_name)).all()


def has_admin(db: Session) -> bool:
    return db.scalar(select(User.id).filter_by(role=Role.ADMIN, active=True).limit(1)) is not None


def get_user_name(db: Session, user_id: int | None) -> str | None:
    return None if user_id is None else db.scalar(select(User.name).filter_by(id=user_id))
