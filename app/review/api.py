"""The review API. Function names are part of the OpenAPI operation ids, so they must not change."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor, Permission, SourceActor
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.classifier.labels import FLAGS, NONE, QUEUE_LANES, Lane
from app.core.fields import CleanText
from app.posts.queries import get_post
from app.review.cases.blind_review import get_blinded_cases
from app.review.cases.filters import CaseFilter, PositiveId
from app.review.cases.history import HistoryEntry, build_note_entry, list_case_history
from app.review.cases.notes import MAX_NOTE_CHARACTERS, add_note
from app.review.cases.serialization import CaseJson, redact_blinded_decisions, serialize_case, serialize_cases
from app.review.cases.service import flag_manually
from app.review.claims.service import claim_next_case, record_skip
from app.review.decisions.escalation import record_escalation
from app.review.decisions.schemas import DecisionInput, UndoKind
from app.review.decisions.service import record_decision
from app.review.decisions.tasks import undo_last_action
from app.review.decisions.undo import reopen_decided_case
from app.review.enums import DecisionAction, FollowUpOutcome
from app.review.follow_ups.queries import get_follow_up_page, list_case_follow_ups
from app.review.follow_ups.schemas import FollowUpView
from app.review.follow_ups.service import record_follow_up_outcome
from app.review.queue.counts import get_case_totals
from app.review.queue.queries import QUEUE_PAGE_SIZE, list_post_ids
from app.web.auth import Reviewer, StatsViewer, Supervisor, require_permission
from app.web.dependencies import DbSession, RowId

router = APIRouter(tags=["Review"])

MAX_PAGE_SIZE = 200
PostReader = Annotated[Actor | SourceActor, require_permission(Permission.READ_POST)]
NoteText = Annotated[CleanText, Field(max_length=MAX_NOTE_CHARACTERS)]


class PostQuery(CaseFilter):
    limit: int = Field(QUEUE_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)


class PostPage(BaseModel):
    posts: list[CaseJson]
    next: str | None = Field(description="Pass it as `after` for the next page. Null on the last page.")


class OptionalNoteRequest(BaseModel):
    note: NoteText | None = None


class NoteRequest(BaseModel):
    note: NoteText


class RoundRequest(OptionalNoteRequest):
    round: PositiveId | None = Field(
        None, description="The post's `round` when you read it. 409 if it has changed since."
    )


class DecisionRequest(RoundRequest):
    action: DecisionAction
    label: str | None = Field(None, json_schema_extra={"enum": [*FLAGS, NONE, None]})


class FlagRequest(OptionalNoteRequest):
    flag: str | None = Field(None, json_schema_extra={"enum": [*FLAGS, None]})
    lane: Literal["urgent"] | None = Field(None, description="Overrides the lane of `flag`.")


class OutcomeRequest(OptionalNoteRequest):
    outcome: FollowUpOutcome


class DecisionResponse(BaseModel):
    decision: int
    case: int
    action: DecisionAction
    label: str | None


class UndoRequest(BaseModel):
    decision: PositiveId | None = Field(None, description="409 unless this is still your last action.")
    escalated_case: PositiveId | None = Field(None, description="409 unless your last action escalated this case.")


class UndoResponse(BaseModel):
    undone: UndoKind
    reopened: int
    case: int | None = Field(description="The case, which you claim again if it is free. Null for a bulk decision.")


class FollowUpResponse(BaseModel):
    case: int
    flag: str
    owner: str | None
    due_at: datetime
    closed_at: datetime | None
    closed_by: str | None
    outcome: str | None
    note: str | None


class FollowUpPage(BaseModel):
    follow_ups: list[FollowUpResponse]
    next: int | None


class HistoryResponse(BaseModel):
    history: list[HistoryEntry]


class WaitingCounts(BaseModel):
    urgent: int
    review: int
    unreadable: int


class StatsResponse(BaseModel):
    waiting: WaitingCounts
    decided: int
    confirmed: int
    dismissed: int
    recategorized: int


@router.get("/posts", summary="List and search posts")
def list_posts(db: DbSession, actor: Reviewer, query: Annotated[PostQuery, Query()]) -> PostPage:
    """Returns open cases in queue order, unless `status` selects others. It claims no case."""
    case_ids, next_cursor = list_post_ids(db, actor, query, query.limit)
    record_event(db, AuditEvent.CASE_VIEW, actor.name, action="list", details={"cases": case_ids})
    return PostPage(posts=redact_blinded_decisions(db, actor, serialize_cases(db, case_ids)), next=next_cursor)


@router.get("/posts/{case}", summary="Read a post and its verdict")
def read_post(db: DbSession, actor: PostReader, case: RowId) -> CaseJson:
    """A source's token reads only that source's posts."""
    return serialize_case(db, case, actor.source) if isinstance(actor, SourceActor) else _read_case(db, actor, case)


@router.post(
    "/queue/next",
    summary="Claim the next case",
    response_model=CaseJson,
    responses={204: {"description": "Nothing is waiting for you"}},
)
def claim_next(db: DbSession, actor: Reviewer) -> Any:
    """Returns the same case until you decide or skip it. The claim lasts five minutes, and each call renews it.

    With `second_review` true, a colleague has decided it, and your decision is a blind check of theirs.
    """
    case_id = claim_next_case(db, actor)
    return _read_case(db, actor, case_id) if case_id else Response(status_code=204)


@router.post("/posts/{case}/decisions", status_code=201, summary="Decide a case")
def add_decision(db: DbSession, actor: Reviewer, case: RowId, body: DecisionRequest) -> DecisionResponse:
    """The case need not be claimed. Returns 409 if it is decided, escalated or claimed by another user.

    The labels `suicide`, `threat` and `victim_report` open a follow-up. If you have claimed the case's second review,
    the first decision stands, and a disagreement escalates the case.
    """
    decision = record_decision(db, actor, case, DecisionInput(body.action, body.label, body.note), body.round)
    return DecisionResponse(
        decision=decision.id, case=case, action=DecisionAction(decision.action), label=decision.label
    )


@router.post("/posts/{case}/skip", status_code=204, summary="Skip a case")
def skip_case(db: DbSession, actor: Reviewer, case: RowId) -> None:
    """Returns the case to the queue. It is not offered to you again for a while."""
    record_skip(db, actor, case)


@router.post("/queue/undo", summary="Undo your last decision, bulk decision or escalation")
def undo_last(db: DbSession, actor: Reviewer, body: UndoRequest | None = None) -> UndoResponse:
    """Returns 409 if that action has been undone, an admin has ruled on its case, or its post has been erased."""
    body = body or UndoRequest()
    result = undo_last_action(db, actor, decision_id=body.decision, escalated_case_id=body.escalated_case)
    return UndoResponse(undone=result.kind, reopened=result.reopened_count, case=result.case_id)


@router.post("/posts/{case}/reopen", status_code=204, summary="Reopen a decided case")
def reopen_case(db: DbSession, actor: Supervisor, case: RowId, body: RoundRequest | None = None) -> None:
    body = body or RoundRequest()
    reopen_decided_case(db, actor, case, body.note, body.round)


@router.post("/posts/{case}/escalate", status_code=204, summary="Escalate a case to the admins")
def escalate_case(db: DbSession, actor: Reviewer, case: RowId, body: OptionalNoteRequest | None = None) -> None:
    record_escalation(db, actor, case, body.note if body else None)


@router.post("/posts/{case}/flag", status_code=204, summary="Flag a post by hand")
def flag_post(db: DbSession, actor: Reviewer, case: RowId, body: FlagRequest | None = None) -> None:
    """Opens a case for a cleared post, or upgrades an open case. `suicide` and `threat` use the urgent lane."""
    body = body or FlagRequest()
    flag_manually(db, actor, case, body.flag, body.note, lane=Lane(body.lane) if body.lane else None)


@router.post(
    "/posts/{case}/notes",
    status_code=201,
    summary="Add a note",
    operation_id="note_post_api_v1_posts__case__notes_post",
)
def add_post_note(db: DbSession, actor: Reviewer, case: RowId, body: NoteRequest) -> HistoryEntry:
    return build_note_entry(add_note(db, actor, case, body.note), actor.name)


@router.get("/posts/{case}/history", summary="Read every step of a case")
def read_history(db: DbSession, actor: Reviewer, case: RowId) -> HistoryResponse:
    """Returns the steps in time order, or none while the case awaits a second review that you could give."""
    record_event(db, AuditEvent.CASE_VIEW, actor.name, case=case, action="history", batch=get_post(db, case).batch_id)
    return HistoryResponse(history=[] if get_blinded_cases(db, actor, [case]) else list_case_history(db, case))


@router.get("/follow-ups", summary="List follow-ups")
def list_follow_ups(
    db: DbSession, actor: Reviewer, closed: bool = False, after: PositiveId | None = None
) -> FollowUpPage:
    """Returns open follow-ups by due time, or closed ones with the latest first."""
    page = get_follow_up_page(db, actor, is_closed=closed, after=after)
    return FollowUpPage(follow_ups=[_serialize_follow_up(view) for view, _ in page.items], next=page.next_cursor)


@router.post("/posts/{case}/follow-up", summary="Record a follow-up's outcome")
def close_follow_up(db: DbSession, actor: Reviewer, case: RowId, body: OutcomeRequest) -> FollowUpResponse:
    """`no_reply` keeps the follow-up open. Every other outcome closes it."""
    record_follow_up_outcome(db, actor, case, body.outcome, body.note)
    return _serialize_follow_up(list_case_follow_ups(db, case)[-1])


@router.get("/stats", summary="Count waiting and decided cases")
def read_stats(db: DbSession, actor: StatsViewer) -> StatsResponse:
    """`waiting` includes claimed cases. Decisions that were undone, or whose posts were erased, do not count."""
    totals = get_case_totals(db)
    return StatsResponse(
        waiting=WaitingCounts(**{lane.value: totals.waiting[lane] for lane in QUEUE_LANES}),
        decided=totals.decided.total(),
        confirmed=totals.decided[DecisionAction.CONFIRM],
        dismissed=totals.decided[DecisionAction.DISMISS],
        recategorized=totals.decided[DecisionAction.RECATEGORIZE],
    )


def _read_case(db: Session, actor: Actor, case_id: int) -> CaseJson:
    """Return the case as `actor` may see it, and record the view in the audit log."""
    [post] = redact_blinded_decisions(db, actor, [serialize_case(db, case_id)])
    record_event(db, AuditEvent.CASE_VIEW, actor.name, case=case_id, flag=post["flag"], batch=post["batch"])
    return post


def _serialize_follow_up(view: FollowUpView) -> FollowUpResponse:
    follow_up = view.follow_up
    return FollowUpResponse(
        case=follow_up.case_id,
        flag=follow_up.flag,
        owner=view.owner_name,
        due_at=follow_up.due_at,
        closed_at=follow_up.closed_at,
        closed_by=view.closer_name,
        outcome=follow_up.outcome,
        note=follow_up.note,
    )
