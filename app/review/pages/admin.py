"""The admin page for review settings."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import ValidationError
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.core.errors import AppError
from app.policy.schemas import PolicySection
from app.policy.service import load_policy, save_policy
from app.review.coverage import list_flag_coverage, list_unscreened_content_types
from app.review.pages.navigation import OptionalFormText, redirect_to, render_review_page
from app.review.policy import ClearedPostSampling, RequiredNoteSettings, SlaSettings, SupportResources
from app.web.auth import Admin
from app.web.dependencies import DbSession
from app.web.validation_messages import format_validation_errors

router = APIRouter(prefix="/admin/review")


@router.get("")
def show_settings(request: Request, db: DbSession, actor: Admin) -> Response:
    return render_review_page(
        request,
        db,
        actor,
        "admin",
        targets=load_policy(db, SlaSettings),
        required_notes=load_policy(db, RequiredNoteSettings),
        sampling=load_policy(db, ClearedPostSampling),
        support=load_policy(db, SupportResources),
        coverage=list_flag_coverage(db),
        unscreened_content_types=list_unscreened_content_types(db),
    )


@router.post("/targets")
def update_targets(request: Request, db: DbSession, actor: Admin, targets: Annotated[SlaSettings, Form()]) -> Response:
    return _save_section(request, db, actor, targets, "The time targets are saved.")


@router.post("/notes")
def update_required_notes(
    request: Request, db: DbSession, actor: Admin, required_notes: Annotated[RequiredNoteSettings, Form()]
) -> Response:
    return _save_section(request, db, actor, required_notes, "The required notes are saved.")


@router.post("/second-look")
def update_sampling(
    request: Request,
    db: DbSession,
    actor: Admin,
    sample_percent: Annotated[float, Form()],
    watch_terms: OptionalFormText = None,
) -> Response:
    terms = (watch_terms or "").splitlines()
    sampling = _validate_section(ClearedPostSampling, sample_percent=sample_percent, watch_terms=terms)
    return _save_section(request, db, actor, sampling, "Saved. It applies to posts that are screened from now on.")


@router.post("/support")
def update_support_resources(
    request: Request, db: DbSession, actor: Admin, protocol: OptionalFormText = None, message: OptionalFormText = None
) -> Response:
    """An empty field restores its default."""
    fields = {"protocol": protocol, "message": message}
    texts = {name: "\n".join(text.strip().splitlines()) for name, text in fields.items() if text and text.strip()}
    support = _validate_section(SupportResources, **texts)
    return _save_section(request, db, actor, support, "The protocol and the message are saved.")


def _validate_section(section_type: type[PolicySection], **values: object) -> PolicySection:
    try:
        return section_type.model_validate(values)
    except ValidationError as error:
        raise AppError(format_validation_errors(error.errors())) from None


def _save_section(request: Request, db: Session, actor: Actor, section: PolicySection, notice: str) -> Response:
    save_policy(db, actor.name, section)
    return redirect_to(request, "/admin/review", notice)
