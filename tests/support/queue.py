"""Helpers for tests of the review queue."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

from app.columns import now
from app.db import transaction
from app.errors import Refusal
from app.review.decisions import Ruling
from app.review.filters import Filter
from app.review.listing import list_ids
from app.review.terms import Action

CONFIRM, DISMISS = Ruling(Action.CONFIRM), Ruling(Action.DISMISS)


def list_case_ids(db, actor, **filter_fields):
    return list_ids(db, actor, Filter(**filter_fields), 200)[0]


def get_time_days_ago(days):
    return now() - timedelta(days=days)


def run_concurrently(*operations):
    """Run each `operation(db)` in its own thread and transaction. Return each result or application error."""
    barrier = Barrier(len(operations))

    def run_operation(operation):
        try:
            with transaction() as db:
                db.connection()
                barrier.wait()
                return operation(db)
        except Refusal as error:
            return error

    with ThreadPoolExecutor(len(operations)) as pool:
        return list(pool.map(run_operation, operations))
