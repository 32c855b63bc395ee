"""The circuit breaker of the language model's endpoint: each consecutive failure doubles the pause between calls."""

from datetime import timedelta
from hashlib import blake2b
from typing import Any

from sqlalchemy.orm import Session

from app.core.clock import get_utc_now
from app.core.db import build_insert
from app.core.leases import compute_backoff, is_due
from app.core.settings import get_settings
from app.explainer.llm_client import LlmError, LlmUnavailableError
from app.explanations.models import LlmEndpointState

_INITIAL_BACKOFF = timedelta(seconds=2)
_MAX_BACKOFF = timedelta(minutes=1)
_MAX_RETRY_AFTER = timedelta(hours=1)


def get_endpoint_state(db: Session) -> LlmEndpointState:
    key = _compute_endpoint_key()
    return db.get(LlmEndpointState, key, populate_existing=True) or LlmEndpointState(key=key, failures=0)


def is_endpoint_paused(db: Session) -> bool:
    return not is_due(get_endpoint_state(db).paused_until, _MAX_RETRY_AFTER)


def record_llm_result(db: Session, error: LlmError | None) -> None:
    """Open the breaker on LlmUnavailableError. Any other result closes it, since the endpoint did its work."""
    now = get_utc_now()
    changes: dict[str, Any] = {"last_error": str(error), "last_error_at": now} if error else {}
    if isinstance(error, LlmUnavailableError):
        failures = get_endpoint_state(db).failures + 1
        retry_after = timedelta(seconds=min(error.retry_after, _MAX_RETRY_AFTER.total_seconds()))
        pause = max(compute_backoff(failures, _INITIAL_BACKOFF, _MAX_BACKOFF), retry_after)
        changes |= {"failures": failures, "paused_until": now + pause}
    else:
        changes |= {"failures": 0, "paused_until": None, "answered_at": now}
    state = build_insert(LlmEndpointState).values(key=_compute_endpoint_key(), **changes)
    db.execute(state.on_conflict_do_update(index_elements=["key"], set_=changes))


def _compute_endpoint_key() -> str:
    settings = get_settings()
    return blake2b(f"{settings.llm_base_url} {settings.llm_model}".encode(), digest_size=8).hexdigest()
