"""The rate limit of API tokens. Each process counts in memory, so that a call needs no database write."""

from functools import cache
from math import ceil
from time import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from app.accounts.secrets import hash_secret
from app.core.errors import RateLimitError
from app.core.settings import get_settings


@cache
def _get_limiter() -> MovingWindowRateLimiter:
    return MovingWindowRateLimiter(MemoryStorage())


def enforce_api_rate_limit(token: str) -> None:
    """Count one call. Raise RateLimitError if `token` has reached its limit within the last 60 seconds."""
    limit = RateLimitItemPerMinute(get_settings().api_calls_per_minute)
    key = hash_secret(token).hex()
    if not _get_limiter().hit(limit, key):
        retry_after = max(1, ceil(_get_limiter().get_window_stats(limit, key).reset_time - time()))
        message = f"This token is limited to {limit.amount:,} calls a minute. Try again in {retry_after} s."
        raise RateLimitError(message, retry_after)
