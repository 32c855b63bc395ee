"""Read queries of the review.decisions package."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.review.cases.queries import IS_CURRENT_DECISION
from app.review.models import Case, Decision


def get_current_decision(db: Session, case_id: int) -> Decision | None:
    return db.scalar(select(Decision).join(Case, IS_CURRENT_DECISION).where(Case.id == case_id))
