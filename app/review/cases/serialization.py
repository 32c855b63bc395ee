"""A post as the API returns it: its verdict and its review state."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, TypedDict

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.core.errors import NotFoundError
from app.explanations.service import get_narrative
from app.posts.models import Post
from app.review.cases.blind_review import get_blinded_cases
from app.review.cases.queries import IS_CURRENT_DECISION, get_case_status
from app.review.enums import CaseReason, CaseStatus, DecisionAction
from app.review.models import Case, Decision
from app.screenings.models import Screening
from app.screenings.post_json import ScreenedPostJson
from app.screenings.queries import build_current_screening_join
from app.screenings.serialization import serialize_screened_post


class NarrativeJson(TypedDict):
    text: str
    by: Literal["llm", "built-in"]


class VerdictOfReview(TypedDict):
    """Omits the moderator and the note, because source tokens can read it."""

    action: DecisionAction
    label: str | None
    at: datetime


class CaseJson(ScreenedPostJson):
    case: int
    status: CaseStatus
    narrative: NarrativeJson | None
    author_id: str | None
    thread: str | None
    url: str | None
    batch: int | None
    edits: int | None
    reason: CaseReason | None
    live: bool | None
    round: int | None
    escalated: bool
    held: bool
    decision: VerdictOfReview | None
    second_review: bool  # The caller could give its pending second review, so `decision` is withheld.


def serialize_cases(db: Session, ids: Sequence[int]) -> list[CaseJson]:
    """Return the posts in the order of `ids`, omitting those that do not exist."""
    statement = (
        select(Post, Case, Screening, Decision)
        .select_from(Post)
        .outerjoin(Case, Case.id == Post.id)
        .outerjoin(Screening, build_current_screening_join(preferred_id=Case.screening_id))
        .outerjoin(Decision, IS_CURRENT_DECISION)
        .where(Post.id.in_(ids))
        .execution_options(populate_existing=True)
    )
    json_by_id = {row.Post.id: _build_case_json(*row) for row in db.execute(statement)}
    return [json_by_id[id] for id in ids if id in json_by_id]


def serialize_case(db: Session, case_id: int, source: str | None = None) -> CaseJson:
    """Raise NotFoundError if the post does not exist or, given `source`, belongs to another source."""
    for post in serialize_cases(db, [case_id]):
        if source in (None, post["source"]):
            return post
    raise NotFoundError(f"There is no case {case_id}. It may have been erased.")


def redact_blinded_decisions(db: Session, actor: Actor, posts: list[CaseJson]) -> list[CaseJson]:
    """Remove the decisions that `actor` could review blind. A case whose second review they hold appears open."""
    is_held_by_case_id = get_blinded_cases(db, actor, [post["case"] for post in posts if post["decision"]])
    for post in posts:
        if post["case"] in is_held_by_case_id:
            post["decision"], post["second_review"] = None, True
            post["status"] = CaseStatus.OPEN if is_held_by_case_id[post["case"]] else CaseStatus.DECIDED
    return posts


def _build_case_json(post: Post, case: Case | None, screening: Screening | None, decision: Decision | None) -> CaseJson:
    post_json = serialize_screened_post(post, screening, case)
    if case:
        post_json["other_flags"] = list(case.other_flags)
    narrative = get_narrative(screening, post.text) if screening and (case or screening.narrative) else None
    return {
        **post_json,
        "case": post.id,
        "status": get_case_status(case, is_unscreened=screening is None),
        "narrative": {"text": narrative.text, "by": narrative.by} if narrative else None,
        "author_id": post.author_id,
        "thread": post.thread,
        "url": post.url,
        "batch": post.batch_id,
        "edits": post.edits_id,
        "reason": CaseReason(case.reason) if case else None,
        "live": case.live if case else None,
        "round": case.round if case else None,
        "escalated": bool(case and case.escalated_at),
        "held": bool(case and case.held_at),
        "decision": (
            {"action": DecisionAction(decision.action), "label": decision.label, "at": decision.created_at}
            if decision
            else None
        ),
        "second_review": False,
    }
