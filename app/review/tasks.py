"""Periodic tasks of the review package."""

from app.core.db import begin_transaction
from app.notifications.alerts import send_due_alerts
from app.review.queries import get_overdue_possible_risks, get_unclaimed_urgent_cases
from app.review.service import reset_future_case_times, run_maintenance


def run_review_maintenance() -> None:
    with begin_transaction() as db:
        run_maintenance(db)


def send_urgent_case_alerts() -> None:
    """Alert the contacts to unclaimed urgent cases, and to possible suicide risks that have missed their target."""
    with begin_transaction() as db:
        reset_future_case_times(db)
        urgent_cases, overdue_risks = get_unclaimed_urgent_cases(db), get_overdue_possible_risks(db)
    send_due_alerts(urgent_cases, overdue_risks)
