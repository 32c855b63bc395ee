"""Unambiguous sample texts, and helpers for tests of background jobs."""

from datetime import timedelta

from sqlalchemy import update

from app.core.clock import get_utc_now
from app.explanations.models import ExplanationJob, LlmEndpointState
from app.posts.models import ScreeningJob
from app.screenings.queries import get_current_screening

HIGH_RISK_TEXT = "I have had enough of everything and I want to kill myself tonight."
BENIGN_TEXT = "This recipe needs two eggs, a cup of flour and ten minutes in the oven."


def reload_screening(db, post_id):
    db.rollback()
    return get_current_screening(db, post_id)


def expire_leases(db):
    """Expire every job lease, retry delay and LLM endpoint pause."""
    expired_at = get_utc_now() - timedelta(seconds=1)
    db.execute(update(ScreeningJob).values(leased_until=expired_at))
    db.execute(update(ExplanationJob).values(leased_until=expired_at))
    db.execute(update(LlmEndpointState).values(paused_until=expired_at))
    db.commit()
