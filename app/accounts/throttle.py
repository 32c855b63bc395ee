"""Limits on password attempts, stored in the database so that all processes share them.

Each counter belongs to one account. None belongs to an IP address alone, which a whole office may share. A device
that has signed in before has a separate counter, so that an attacker cannot lock the account's owner out.
"""

from dataclasses import dataclass
from datetime import timedelta
from math import ceil

from sqlalchemy import case, delete, select, update
from sqlalchemy.orm import Session

from app.accounts.models import PasswordAttempts
from app.accounts.secrets import hash_secret
from app.core.clock import get_utc_now
from app.core.db import build_insert
from app.core.errors import RateLimitError


@dataclass(frozen=True, slots=True)
class AttemptLimit:
    key: bytes
    max_attempts: int
    period: timedelta


def build_attempt_limits(account_key: str, address: str, *, is_known_device: bool) -> list[AttemptLimit]:
    if is_known_device:
        return [AttemptLimit(hash_secret(f"known browser\n{account_key}"), 5, timedelta(minutes=5))]
    return [
        AttemptLimit(hash_secret(f"from {address}\n{account_key}"), 5, timedelta(minutes=5)),
        AttemptLimit(hash_secret(f"from anywhere\n{account_key}"), 30, timedelta(hours=1)),
    ]


def record_password_attempt(db: Session, limits: list[AttemptLimit]) -> None:
    """Count an attempt, or raise RateLimitError. Call this before the check, so that concurrent attempts count."""
    now = get_utc_now()
    is_expired = PasswordAttempts.ends_at <= now
    for limit in limits:
        insert = build_insert(PasswordAttempts).values(key=limit.key, attempts=1, ends_at=now + limit.period)
        increment = {
            "attempts": case((is_expired, 1), else_=PasswordAttempts.attempts + 1),
            "ends_at": case((is_expired, insert.excluded.ends_at), else_=PasswordAttempts.ends_at),
        }
        upsert = insert.on_conflict_do_update(index_elements=["key"], set_=increment)
        attempts, ends_at = db.execute(upsert.returning(PasswordAttempts.attempts, PasswordAttempts.ends_at)).one()
        if attempts > limit.max_attempts:
            retry_after = ceil((ends_at - now).total_seconds())
            message = f"Too many wrong passwords for this name. Try again in {ceil(retry_after / 60)} min."
            raise RateLimitError(message, retry_after)
    expired_keys = select(PasswordAttempts.key).where(is_expired).with_for_update(skip_locked=True)
    db.execute(delete(PasswordAttempts).where(PasswordAttempts.key.in_(expired_keys)))


def revert_password_attempt(db: Session, limits: list[AttemptLimit]) -> None:
    for limit in limits:
        db.execute(update(PasswordAttempts).filter_by(key=limit.key).values(attempts=PasswordAttempts.attempts - 1))
