"""Random secrets for sessions, links and tokens."""

import hmac
from hashlib import sha256
from secrets import token_hex


def generate_secret() -> str:
    return token_hex(24)


def hash_secret(key: str) -> bytes:
    """Return the SHA-256 digest. A slow hash is unnecessary, because a secret has 192 random bits."""
    return sha256(key.encode(errors="replace")).digest()


def compare_secrets(actual: str, expected: str) -> bool:
    return hmac.compare_digest(hash_secret(actual), hash_secret(expected))
