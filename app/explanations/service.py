"""Queues explanations, and returns the narrative that is available so far."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.classifier.labels import SHORT_TITLES, SUICIDE, Lane
from app.core.db import build_insert
from app.core.jobs import JobType, enqueue_on_commit
from app.core.settings import get_settings
from app.explainer.summary import build_summary
from app.explanations.circuit_breaker import get_endpoint_state
from app.explanations.enums import ExplanationPriority
from app.explanations.models import ExplanationJob
from app.explanations.schemas import Narrative
from app.screenings.models import Screening
from app.screenings.serialization import build_stored_verdict


def get_narrative(screening: Screening, text: str) -> Narrative:
    """Return the language model's narrative if there is one, and otherwise the built-in summary."""
    if screening.narrative:
        return Narrative(screening.narrative, "llm")
    if screening.is_from_report and screening.flag:
        summary = (
            f"The flag “{SHORT_TITLES[screening.flag]}” and the scores come from the reporter’s words, "
            "not from the post itself. Read the report together with the post."
        )
        return Narrative(summary, "built-in")
    return Narrative(build_summary(text, build_stored_verdict(screening), screening.highlights), "built-in")


def enqueue_explanations(db: Session, screenings: Sequence[Screening], *, is_live: bool) -> None:
    """Queue those of the new `screenings` whose post's text raised a flag."""
    rows = [
        {"screening_id": screening.id, "highlighted": False, "priority": _get_priority(screening, is_live=is_live)}
        for screening in screenings
        if screening.flag and not screening.is_from_report
    ]
    if rows:
        db.connection().execute(build_insert(ExplanationJob).on_conflict_do_nothing(), rows)
        enqueue_on_commit(db, JobType.HIGHLIGHT)


def request_explanation(db: Session, screening: Screening, *, is_immediate: bool = False) -> None:
    """Queue `screening`, first of all if `is_immediate`. Writes nothing if it is explained or queued as early."""
    is_highlighted = screening.highlights is not None
    is_complete = screening.narrative_by is not None or (is_highlighted and get_settings().llm_base_url is None)
    if is_complete or screening.lane == Lane.UNREADABLE or screening.is_from_report:
        return
    priority = ExplanationPriority.OPENED if is_immediate else _get_priority(screening, is_live=False)
    queued_priority = db.scalar(select(ExplanationJob.priority).where(ExplanationJob.screening_id == screening.id))
    if queued_priority is not None and queued_priority <= priority:
        return
    job = build_insert(ExplanationJob).values(screening_id=screening.id, highlighted=is_highlighted, priority=priority)
    db.execute(job.on_conflict_do_update(index_elements=["screening_id"], set_={"priority": priority}))
    if is_highlighted:
        enqueue_on_commit(db, JobType.NARRATE)
    else:
        enqueue_on_commit(db, JobType.HIGHLIGHT_NOW if is_immediate else JobType.HIGHLIGHT)


def is_explanation_pending(db: Session, screening: Screening) -> bool:
    """Return whether a page should poll for more. It should not wait for a narrative while the endpoint is failing."""
    is_highlighted = db.scalar(select(ExplanationJob.highlighted).where(ExplanationJob.screening_id == screening.id))
    if is_highlighted is None:
        return False
    return not is_highlighted or (get_settings().llm_base_url is not None and not get_endpoint_state(db).failures)


def _get_priority(screening: Screening, *, is_live: bool) -> ExplanationPriority:
    if screening.is_imminent:
        return ExplanationPriority.LIVE_IMMINENT if is_live else ExplanationPriority.IMMINENT
    if screening.lane == Lane.URGENT:
        return ExplanationPriority.LIVE_URGENT if is_live else ExplanationPriority.URGENT
    return ExplanationPriority.POSSIBLE_RISK if screening.flag == SUICIDE else ExplanationPriority.OTHER
