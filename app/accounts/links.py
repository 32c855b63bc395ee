"""One-time links for invitations, resets and sign-in."""

from datetime import timedelta

from sqlalchemy import ColumnElement, and_, delete, select
from sqlalchemy.orm import Session

from app.accounts.enums import LinkPurpose
from app.accounts.models import OneTimeLink, User
from app.accounts.secrets import generate_secret, hash_secret
from app.core.clock import get_utc_now
from app.core.errors import NotFoundError

LINK_LIFETIME_DAYS = 3


class InvalidLinkError(NotFoundError):
    def __init__(self) -> None:
        super().__init__("This link has been used, replaced or has expired. Ask an admin for a new one.")


def issue_link(db: Session, user_id: int, purpose: LinkPurpose) -> str:
    """Create a link, revoke the user's earlier links, and return the new link's URL path."""
    key = generate_secret()
    revoke_links(db, user_id)
    db.add(
        OneTimeLink(
            digest=hash_secret(key),
            user_id=user_id,
            purpose=purpose,
            expires_at=get_utc_now() + timedelta(LINK_LIFETIME_DAYS),
        )
    )
    return f"{purpose}/{key}"


def revoke_links(db: Session, user_id: int) -> None:
    db.execute(delete(OneTimeLink).filter_by(user_id=user_id))


def _build_valid_link_filter(key: str, purpose: LinkPurpose) -> ColumnElement[bool]:
    return and_(
        OneTimeLink.digest == hash_secret(key), OneTimeLink.purpose == purpose, OneTimeLink.expires_at > get_utc_now()
    )


def get_link_user(db: Session, key: str, purpose: LinkPurpose) -> User:
    """Return the link's user without consuming it, because mail scanners and chat previews fetch links too."""
    user = db.scalar(select(User).join(OneTimeLink).where(_build_valid_link_filter(key, purpose), User.active))
    if user is None:
        raise InvalidLinkError
    return user


def consume_link(db: Session, key: str, purpose: LinkPurpose) -> User:
    user = get_link_user(db, key, purpose)
    db.refresh(user, with_for_update={"key_share": True})  # Lock order: the user row, then the link row.
    if (
        db.scalar(delete(OneTimeLink).where(_build_valid_link_filter(key, purpose)).returning(OneTimeLink.user_id))
        is None
    ):
        raise InvalidLinkError
    return user


def get_invited_user_ids(db: Session) -> set[int]:
    """Return the ids of users with an unexpired invitation or reset link."""
    statement = (
        select(OneTimeLink.user_id).filter_by(purpose=LinkPurpose.WELCOME).where(OneTimeLink.expires_at > get_utc_now())
    )
    return set(db.scalars(statement))
