"""Password hashing. Argon2id is slow by design, so call these functions outside write transactions."""

from functools import cache
from unicodedata import normalize

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from app.accounts.secrets import generate_secret
from app.core.errors import AppError

MIN_PASSWORD_LENGTH = 12
MAX_PASSWORD_LENGTH = 1000

hasher = PasswordHasher()


def _encode_password(password: str) -> bytes:
    """Normalize to NFKC first, because keyboards encode the same accented letter in different ways."""
    return normalize("NFKC", password).encode(errors="replace")


def hash_password(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise AppError(f"The password needs at least {MIN_PASSWORD_LENGTH} characters.")
    if len(password) > MAX_PASSWORD_LENGTH:
        raise AppError(f"The password is longer than {MAX_PASSWORD_LENGTH:,} characters.")
    return hasher.hash(_encode_password(password))


def hash_confirmed_password(password: str, confirmation: str) -> str:
    if password != confirmation:
        raise AppError("The two new passwords differ.")
    return hash_password(password)


@cache
def _get_dummy_hash() -> str:
    return hasher.hash(generate_secret())


def verify_password(password: str, password_hash: str | None) -> bool:
    """Use a dummy hash if `password_hash` is None, so that the response time does not reveal which users exist."""
    try:
        return hasher.verify(password_hash or _get_dummy_hash(), _encode_password(password))
    except VerificationError:
        return False
