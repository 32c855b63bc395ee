"""Account tables. Session keys, link keys and tokens are stored as digests, so a database copy holds no credentials."""

from datetime import datetime
from typing import Any
from unicodedata import normalize

from sqlalchemy import CheckConstraint, ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column

from app.accounts.permissions import Actor, Permission, Role
from app.core.clock import get_utc_now
from app.core.column_types import Base
from app.core.settings import get_settings


def normalize_username(name: str) -> str:
    """Return the lookup key of `name`, which ignores case, repeated whitespace and Unicode compatibility forms."""
    return " ".join(normalize("NFKC", name).casefold().split())


class User(Base):
    """An account. Users are deactivated instead of deleted, because decisions reference them."""

    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    folded_name: Mapped[str] = mapped_column(
        unique=True, default=lambda row: normalize_username(row.get_current_parameters()["name"])
    )
    role: Mapped[str]
    active: Mapped[bool] = mapped_column(default=True)
    password_hash: Mapped[str | None]
    sso_identity: Mapped[str | None] = mapped_column(unique=True)  # "{issuer} {subject}"
    keeps_password: Mapped[bool] = mapped_column(server_default=false())  # Allows a password beside single sign-on.
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    signed_in_at: Mapped[datetime | None]
    theme: Mapped[str] = mapped_column(default="auto")
    blur: Mapped[bool] = mapped_column(default=False)
    avoided_flags: Mapped[list[Any]] = mapped_column(default=list)

    @property
    def can_review(self) -> bool:
        return self.active and self.as_actor().can(Permission.REVIEW)

    @property
    def usable_password_hash(self) -> str | None:
        """The password hash, or None if the user must sign in through the single sign-on provider."""
        requires_sso = self.sso_identity and not self.keeps_password and get_settings().oidc_issuer
        return None if requires_sso else self.password_hash

    def as_actor(self) -> Actor:
        return Actor(self.id, self.name, Role(self.role), self.theme, self.blur, tuple(self.avoided_flags))


class BrowserSession(Base):
    __tablename__ = "sessions"

    digest: Mapped[bytes] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    csrf: Mapped[str]
    started_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    active_at: Mapped[datetime] = mapped_column(default=get_utc_now)


class OneTimeLink(Base):
    __tablename__ = "one_time_links"

    digest: Mapped[bytes] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    purpose: Mapped[str]
    expires_at: Mapped[datetime]


class ApiToken(Base):
    """A bearer token that belongs to either a user or a source."""

    __tablename__ = "api_tokens"
    __table_args__ = (
        CheckConstraint("(user_id IS NULL) <> (source IS NULL)", name="ck_api_tokens_one_owner"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[bytes] = mapped_column(unique=True)
    ending: Mapped[str]  # The last four characters, for display.
    label: Mapped[str]
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"), index=True)
    source: Mapped[str | None]
    created_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=get_utc_now)
    used_at: Mapped[datetime | None]


class PasswordAttempts(Base):
    """A fixed-window attempt counter. `key` is a digest, because users type passwords into the name field."""

    __tablename__ = "password_attempts"

    key: Mapped[bytes] = mapped_column(primary_key=True)
    attempts: Mapped[int]
    ends_at: Mapped[datetime] = mapped_column(index=True)
