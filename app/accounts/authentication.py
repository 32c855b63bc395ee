"""Password authentication. It opens its own transactions, so that none is open while Argon2 runs."""

import hmac
from collections.abc import Collection

from sqlalchemy import update
from sqlalchemy.orm import Session

from app.accounts.models import User, normalize_username
from app.accounts.passwords import verify_password
from app.accounts.queries import find_user
from app.accounts.throttle import build_attempt_limits, record_password_attempt, revert_password_attempt
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.db import begin_transaction
from app.core.errors import UnauthenticatedError


class WrongPasswordError(UnauthenticatedError):
    def __init__(self) -> None:
        super().__init__("The name or the password is wrong.")


def compute_device_token(password_hash: str) -> str:
    """Return the cookie value that proves an earlier sign-in with this password. The salt makes it unguessable."""
    return hmac.new(password_hash.encode(), b"known browser", "sha256").hexdigest()[:32]


def authenticate_password(name: str, password: str, address: str, device_tokens: Collection[str]) -> User:
    """Return the user named `name`, or raise WrongPasswordError or RateLimitError."""
    with begin_transaction() as db:
        user = find_user(db, name)
        password_hash = user.usable_password_hash if user and user.active else None
        is_known_device = password_hash is not None and compute_device_token(password_hash) in device_tokens
        # The counters are keyed by the hash, so a password change resets them.
        account_key = password_hash or f"name {normalize_username(name)}"
        limits = build_attempt_limits(account_key, address, is_known_device=is_known_device)
        record_password_attempt(db, limits)
    is_valid = verify_password(password, password_hash)
    with begin_transaction() as db:
        if user and is_valid:
            revert_password_attempt(db, limits)
            return user
        if user:  # An unknown name is not logged, because it may be a password typed into the wrong field.
            details = {"method": "password"}
            record_event(
                db, AuditEvent.SIGN_IN, user.name, action="failed", details=details, erasable={"address": address}
            )
    raise WrongPasswordError


def lock_user_if_unchanged(db: Session, user: User) -> None:
    """Lock the user row. Raise WrongPasswordError if the user was reset or deactivated during the password check."""
    statement = update(User).filter_by(id=user.id, password_hash=user.password_hash, active=True)
    if db.scalar(statement.values(active=True).returning(User.id)) is None:
        raise WrongPasswordError
