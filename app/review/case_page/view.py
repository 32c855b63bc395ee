"""The data that the case page shows, for a post in any status."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.classifier.labels import SIGNAL_BY_FLAG, SUICIDE
from app.classifier.lanes import get_flag_probabilities
from app.explainer.language_names import LANGUAGE_NAMES
from app.explanations.schemas import Narrative
from app.explanations.segments import TextSegment, split_into_segments
from app.explanations.service import get_narrative, is_explanation_pending
from app.policy.schemas import SourceRules
from app.policy.service import load_policy
from app.posts.authors import get_post_author
from app.posts.models import Post
from app.posts.queries import get_post
from app.review.case_page.context import CaseContext, get_case_context, get_original_url
from app.review.cases.blind_review import get_blinded_cases
from app.review.cases.history import HistoryEntry, list_case_history
from app.review.cases.list_items import CaseGroup
from app.review.cases.queries import find_case, get_case_status, get_claim_holder_id, get_due_at
from app.review.claims.service import get_blocked_reason
from app.review.decisions.second_review import SecondReviewStage, get_second_review_stage
from app.review.enums import CaseStatus, DecisionAction
from app.review.follow_ups.protocols import SupportProtocol, list_protocols
from app.review.follow_ups.queries import list_case_follow_ups
from app.review.follow_ups.schemas import FollowUpView
from app.review.models import Case
from app.review.policy import RequiredNoteSettings, SlaSettings
from app.review.queue.queries import get_case_groups
from app.screenings.models import Screening
from app.screenings.queries import get_current_screening

# A signal that raised no flag is shown from this probability.
MIN_SHOWN_PROBABILITY = 0.1


@dataclass(frozen=True, slots=True)
class CaseView:
    post: Post
    status: CaseStatus
    case: Case | None  # None if the post is received or cleared.
    screening: Screening | None  # None if the post is received.
    other_flags: dict[str, float | None]  # The flags of the case after its first, with their probabilities.
    weak_signals: dict[str, float]  # The flags that the remaining signals would raise, with their probabilities.
    language_name: str | None
    original_url: str | None
    due_at: datetime | None
    is_claimed_by_actor: bool
    blocked_reason: str | None  # Why the actor cannot decide the case.
    is_avoided: bool  # The actor has opted out of its category.
    actions_requiring_note: list[str]
    protocols: list[SupportProtocol]
    groups: list[CaseGroup]
    context: CaseContext
    history: list[HistoryEntry]  # Empty if the actor is eligible to give the pending second review.
    open_follow_up: FollowUpView | None  # Likewise None.
    second_review_stage: SecondReviewStage | None
    has_timeline: bool

    @property
    def last_decision(self) -> HistoryEntry | None:
        return next((entry for entry in reversed(self.history) if entry.kind in DecisionAction), None)


@dataclass(frozen=True, slots=True)
class Evidence:
    """The part of the page that is polled until the explanation is complete."""

    post_id: int
    segments: list[TextSegment]
    narrative: Narrative | None
    stage: Literal["highlights", "narrative", "done"]  # What is pending.


def get_displayed_screening(db: Session, post_id: int, case: Case | None) -> Screening | None:
    return db.get(Screening, case.screening_id) if case else get_current_screening(db, post_id)


def build_case_view(db: Session, actor: Actor, post_id: int) -> CaseView:
    post, case = get_post(db, post_id), find_case(db, post_id)
    screening = get_displayed_screening(db, post_id, case)
    flags = list(case.flags) if case else []
    signals = screening.signals if screening else {}
    weak_signals = _get_weak_signals(screening, flags) if screening else {}
    second_review_stage = get_second_review_stage(db, case)
    is_blinded = second_review_stage == "pending" and bool(get_blinded_cases(db, actor, [post_id]))
    follow_ups = [] if is_blinded else list_case_follow_ups(db, post_id)
    confirmed_flags = [view.follow_up.flag for view in reversed(follow_ups)]
    return CaseView(
        post=post,
        status=get_case_status(case, is_unscreened=screening is None),
        case=case,
        screening=screening,
        other_flags={flag: signals.get(SIGNAL_BY_FLAG.get(flag, "")) for flag in flags[1:]},
        weak_signals=weak_signals,
        language_name=LANGUAGE_NAMES.get(screening.language or "") if screening else None,
        original_url=get_original_url(post),
        due_at=get_due_at(case, load_policy(db, SlaSettings)),
        is_claimed_by_actor=case is not None and get_claim_holder_id(case) == actor.id,
        blocked_reason=get_blocked_reason(db, actor, case) if case else "This post is not in review.",
        is_avoided=case is not None and case.is_avoided_by(actor.avoided_flags),
        actions_requiring_note=list(load_policy(db, RequiredNoteSettings).actions),
        protocols=list_protocols(db, [*confirmed_flags, *flags, *(weak_signals.keys() & {SUICIDE})]),
        groups=get_case_groups(db, [case])[case.id] if case else [],
        context=get_case_context(db, post),
        history=[] if is_blinded else list_case_history(db, post_id),
        open_follow_up=next((view for view in follow_ups if view.follow_up.closed_at is None), None),
        second_review_stage=second_review_stage,
        has_timeline=bool(get_post_author(post)) and load_policy(db, SourceRules).is_timeline_allowed(post.source),
    )


def build_evidence(db: Session, post: Post, screening: Screening | None) -> Evidence:
    if screening is None:
        return Evidence(post.id, split_into_segments(post.text, None), None, "done")
    is_pending = is_explanation_pending(db, screening)
    if not is_pending and screening.narrative_by is None:
        db.refresh(screening)  # The job may have finished after `screening` was loaded.
    return Evidence(
        post_id=post.id,
        segments=split_into_segments(post.text, screening.highlights),
        narrative=get_narrative(screening, post.text),
        stage="done" if not is_pending else "highlights" if screening.highlights is None else "narrative",
    )


def _get_weak_signals(screening: Screening, flags: list[str]) -> dict[str, float]:
    flagged_signals = {SIGNAL_BY_FLAG.get(flag) for flag in flags}
    return {
        flag: probability
        for flag, probability in get_flag_probabilities(screening.scores, screening.signals).items()
        if SIGNAL_BY_FLAG[flag] not in flagged_signals and probability >= MIN_SHOWN_PROBABILITY
    }
