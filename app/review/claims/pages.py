"""The endpoints with which a case page renews and releases its claim, or skips the case."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import AwareDatetime, BaseModel

from app.core.errors import ConflictError
from app.review.cases.notes import add_note
from app.review.cases.queries import find_case, get_case_for_update
from app.review.claims.service import claim_case, get_blocked_reason, record_skip, release_case_claim, renew_case_claim
from app.review.pages.navigation import CaseFilterQuery, OptionalFormText, redirect_to_next_case
from app.web.auth import Reviewer
from app.web.dependencies import DbSession, RowId

router = APIRouter()


class ClaimStatus(BaseModel):
    until: datetime | None  # None if the user does not hold the claim.
    blocked_reason: str | None
    round: int


@router.post("/cases/{case_id}/renew")
def renew_claim(
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    idle_seconds: Annotated[float, Form(allow_inf_nan=False)] = 0,
    retake: Annotated[bool, Form()] = False,
) -> ClaimStatus:
    """`retake` claims the case again. Only an active page sends it, so an idle tab cannot take the user's claim."""
    is_held = claim_case(db, actor, case_id) if retake else renew_case_claim(db, actor, case_id, idle_seconds)
    case = get_case_for_update(db, case_id)
    until = case.claimed_until if is_held else None
    return ClaimStatus(until=until, blocked_reason=get_blocked_reason(db, actor, case), round=case.round)


@router.post("/cases/{case_id}/release", status_code=204)
def release_claim(db: DbSession, actor: Reviewer, case_id: RowId, until: Annotated[AwareDatetime, Form()]) -> None:
    """`until` identifies the claim: on a reload, the old page unloads after the new page has claimed the case."""
    case = find_case(db, case_id)
    if case and case.claimed_until == until:
        release_case_claim(db, actor, case_id)


@router.post("/cases/{case_id}/skip")
def skip_case(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    case_id: RowId,
    case_filter: CaseFilterQuery,
    note: OptionalFormText = None,
) -> Response:
    with suppress(ConflictError):  # Another user has decided the case. This user still needs the next one.
        record_skip(db, actor, case_id)
    if note and note.strip():
        add_note(db, actor, case_id, note)
    return redirect_to_next_case(request, db, actor, case_filter)
