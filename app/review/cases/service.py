"""Opens cases: for a screening, a report, a watch term, the random sample or a manual flag."""

import random
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from sqlalchemy import inspect, select
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.audit.enums import AuditEvent
from app.classifier.labels import SUICIDE, URGENT_FLAGS, Lane
from app.core.clock import get_utc_now
from app.core.db import build_insert
from app.core.errors import AppError, ConflictError
from app.core.text import tokenize_text
from app.notifications.enums import WebhookTopic
from app.policy.categories import validate_flag
from app.policy.service import load_policy
from app.posts.authors import Author, get_post_author
from app.posts.models import Post
from app.posts.queries import get_post, lock_posts
from app.review.cases.grouping import assign_groups, store_bucket_hashes
from app.review.cases.notes import record_note
from app.review.cases.queries import is_live_urgent
from app.review.cases.ranking import compute_open_rank
from app.review.cases.upgrades import upgrade_case
from app.review.cases.webhooks import enqueue_case_events
from app.review.enums import CaseReason, CaseStatus, NoteKind
from app.review.models import Case
from app.review.policy import ClearedPostSampling
from app.review.rollups import increment_screening_counters
from app.rollups.service import record_volumes
from app.screenings.models import Screening
from app.screenings.queries import get_current_screening
from app.search.service import index_post_texts

BACKLOG_AGE = timedelta(days=7)


def open_cases(db: Session, screenings: Sequence[Screening], *, has_new_reports: bool = False) -> list[Case]:
    """Open or upgrade the cases that `screenings` call for, and return them.

    Call it with every new screening, in the transaction that stored it. A decided case is reopened only for an
    urgent report reason, and only if `has_new_reports`, which is false when a new model rescreens old reasons.
    """
    post_ids = [screening.post_id for screening in screenings]
    posts = {post.id: post for post in db.scalars(select(Post).where(Post.id.in_(post_ids)))}
    existing_case_ids = set(db.scalars(select(Case.id).where(Case.id.in_(post_ids))))
    rescreened_ids = _get_rescreened_post_ids(db, screenings)
    index_post_texts(db, {post.id: post.text for post in posts.values()})

    sampling = load_policy(db, ClearedPostSampling)
    watch_terms = {_normalize_phrase(term): term for term in sampling.watch_terms}
    new_cases, upgraded_cases = [], []
    for screening in screenings:
        post = posts[screening.post_id]
        is_rescreen, has_case = post.id in rescreened_ids, post.id in existing_case_ids
        if screening.lane != Lane.CLEAR:
            case = _build_case(post, screening, CaseReason.MODEL)
        elif post.reported:
            case = _build_case(post, screening, CaseReason.REPORTED)
        elif watch_term := _find_watch_term(post.text, watch_terms):
            case = _build_case(post, screening, CaseReason.WATCH_TERM)
            case.watch_term = watch_term
        elif not is_rescreen and random.random() * 100 < sampling.sample_percent:
            case = _build_case(post, screening, CaseReason.SAMPLE)
            case.sample_share = sampling.sample_percent / 100
        else:
            continue
        is_urgent_report = has_new_reports and screening.is_from_report and screening.lane == Lane.URGENT
        case.live = (is_urgent_report and is_rescreen) or _is_live(post, is_rescreen=is_rescreen, has_case=has_case)
        if not has_case:
            new_cases.append(case)
        elif case.reason == CaseReason.MODEL and (upgraded_case := upgrade_case(db, case, reopen=is_urgent_report)):
            upgraded_cases.append(upgraded_case)

    opened_cases = _insert_cases(db, new_cases, posts)
    opened_ids = {case.id for case in opened_cases}
    # A concurrent manual flag has opened these cases since existing_case_ids was read.
    upgraded_cases += filter(None, (upgrade_case(db, case) for case in new_cases if case.id not in opened_ids))

    first_screenings = [screening for screening in screenings if screening.post_id not in rescreened_ids]
    record_volumes(db, screened=len(first_screenings), queued=[case.flag for case in opened_cases])
    queued_ids = {case.id for case in new_cases if case.reason != CaseReason.SAMPLE}
    increment_screening_counters(db, first_screenings, queued_ids)
    _enqueue_urgent_events(db, opened_cases + upgraded_cases)
    return opened_cases + upgraded_cases


def flag_manually(
    db: Session,
    actor: Actor,
    post_id: int,
    flag: str | None = None,
    note: str | None = None,
    *,
    lane: Lane | None = None,
    is_imminent: bool = False,
) -> Case:
    """Open a live case for a cleared post, or upgrade an open case. `lane` defaults to the lane of `flag`."""
    lane = lane or (Lane.URGENT if flag in URGENT_FLAGS else Lane.REVIEW)
    if is_imminent and (flag, lane) != (SUICIDE, Lane.URGENT):
        raise AppError(f'Imminent risk requires the flag "{SUICIDE}" and the lane "{Lane.URGENT}".')
    lock_posts(db, [post_id])
    post, screening = get_post(db, post_id), get_current_screening(db, post_id)
    if screening is None:
        raise ConflictError("This post has not been screened yet. Try again in a moment.")
    candidate = _build_case(post, screening, CaseReason.MANUAL)
    candidate.lane, candidate.flag = lane, validate_flag(flag) if flag else None
    candidate.is_imminent = is_imminent
    if opened_cases := _insert_cases(db, [candidate], {post.id: post}):
        case = opened_cases[0]
        record_volumes(db, screened=0, queued=[case.flag])
    elif upgraded_case := upgrade_case(db, candidate):
        case = upgraded_case
    elif db.scalar(select(Case.status).filter_by(id=post_id)) == CaseStatus.OPEN:
        raise ConflictError("This post is already in the queue.")
    else:
        raise ConflictError("This post has been decided. Escalate it, so that an admin can reopen it.")
    record_note(db, actor, post_id, NoteKind.FLAGGED, note, AuditEvent.MANUAL_FLAG, flag=flag, batch=case.batch_id)
    _enqueue_urgent_events(db, [case])
    return case


def _get_rescreened_post_ids(db: Session, screenings: Collection[Screening]) -> set[int]:
    """Return the ids of the posts of `screenings` that also have an earlier screening."""
    statement = select(Screening.post_id).where(
        Screening.post_id.in_([screening.post_id for screening in screenings]),
        Screening.id.not_in([screening.id for screening in screenings]),
    )
    return set(db.scalars(statement))


def _normalize_phrase(text: str) -> str:
    """Return the words of `text` with a space around each, so that a substring test matches whole words."""
    return f" {' '.join(tokenize_text(text))} "


def _find_watch_term(text: str, term_by_phrase: Mapping[str, str]) -> str | None:
    if not term_by_phrase:
        return None
    normalized_text = _normalize_phrase(text)
    return next((term for phrase, term in term_by_phrase.items() if phrase in normalized_text), None)


def _is_live(post: Post, *, is_rescreen: bool, has_case: bool) -> bool:
    """Return whether a case for `post` is live. The others are backlog, which has no time target and no alert."""
    if is_rescreen:
        if post.reported and not has_case:  # An earlier report would have opened a case, so this report is new.
            return True
        if get_utc_now() - post.received_at > BACKLOG_AGE:
            return False
    # A platform sends an edit or a report with the date of the original post.
    is_new_event = post.batch_id is None and (post.reported or post.edits_id is not None)
    return is_new_event or post.created_at is None or post.received_at - post.created_at <= BACKLOG_AGE


def _build_case(post: Post, screening: Screening, reason: CaseReason) -> Case:
    """Return an unsaved live case. Only `CaseReason.MODEL` takes the lane and the flags of `screening`."""
    author = get_post_author(post) or Author(post.source)
    case = Case(
        id=post.id,
        screening_id=screening.id,
        status=CaseStatus.OPEN,
        round=1,
        lane=Lane.REVIEW,
        other_flags=(),
        is_imminent=False,
        live=True,
        reason=reason,
        opened_at=get_utc_now(),
        source=post.source,
        author=author.name,
        author_id=author.id,
        batch_id=post.batch_id,
        posted_at=post.created_at or post.received_at,
    )
    if reason == CaseReason.MODEL:
        case.lane, case.flag, case.confidence = screening.lane, screening.flag, screening.confidence
        case.other_flags, case.is_imminent = tuple(screening.other_flags or ()), screening.is_imminent
    return case


def _insert_cases(db: Session, cases: Sequence[Case], posts: Mapping[int, Post]) -> list[Case]:
    """Rank, group and insert `cases`. Return the inserted ones, which excludes posts that already have a case."""
    if not cases:
        return []
    for case in cases:
        case.rank = compute_open_rank(case)
    bucket_hashes = assign_groups(db, cases, posts)
    column_names = inspect(Case).columns.keys()
    rows = [{name: getattr(case, name) for name in column_names} for case in cases]
    statement = build_insert(Case).on_conflict_do_nothing().returning(Case).execution_options(render_nulls=True)
    inserted_cases = sorted(db.scalars(statement, rows), key=lambda case: case.id)
    store_bucket_hashes(db, bucket_hashes)
    return inserted_cases


def _enqueue_urgent_events(db: Session, cases: Sequence[Case]) -> None:
    events = [(case, {"confidence": case.confidence, "reason": case.reason}) for case in cases if is_live_urgent(case)]
    enqueue_case_events(db, WebhookTopic.URGENT, events)
