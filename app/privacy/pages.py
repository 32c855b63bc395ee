"""The admin pages for retention, erasure and author exports."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.accounts.pages.browser import LocalPath
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.db import begin_transaction
from app.core.pagination import MAX_ID
from app.policy.service import load_policy
from app.posts.authors import MAX_AUTHOR_MATCHES, find_authors, get_author_data, list_post_version_ids
from app.posts.queries import get_post
from app.privacy import api
from app.privacy.erasure import plan_erasure
from app.privacy.residual_data import get_residual_data_status
from app.privacy.retention import PROPOSED_CLEARED_DAYS, RetentionSettings, set_retention_periods
from app.privacy.schemas import AuthorErasureRequest, AuthorSelector, IdentifierText, RetentionDays
from app.privacy.tasks.erasure import erase_author_posts, erase_post_versions
from app.privacy.tasks.retention import count_expired_posts
from app.review.models import Case
from app.review.queries import select_held_post_ids
from app.web.auth import Admin
from app.web.dependencies import DbSession, RowId
from app.web.templating import build_redirect, render_template

INDEX_PATH = "/admin/privacy"
MAX_COUNTED_POSTS = 10_000
MAX_LISTED_HOLDS = 100

router = APIRouter(prefix=INDEX_PATH)


class RetentionForm(BaseModel):
    cleared_days: RetentionDays = None
    decided_days: RetentionDays = None
    confirmed: bool = False
    next: LocalPath = INDEX_PATH


def _load_retention_or_proposal(db: Session) -> RetentionSettings:
    settings = load_policy(db, RetentionSettings)
    return settings if settings.chosen else RetentionSettings(cleared_days=PROPOSED_CLEARED_DAYS)


@router.get("")
def show_index(request: Request, _: Admin, db: DbSession) -> Response:
    held_ids = db.scalars(select_held_post_ids().order_by(Case.held_at.desc()).limit(MAX_LISTED_HOLDS + 1)).all()
    return render_template(
        request,
        "privacy/index.html",
        retention=_load_retention_or_proposal(db),
        held_ids=held_ids[:MAX_LISTED_HOLDS],
        has_more_holds=len(held_ids) > MAX_LISTED_HOLDS,
        residual_data=get_residual_data_status(db),
    )


@router.get("/first")
def show_retention_prompt(request: Request, _: Admin, db: DbSession, next: LocalPath = "/") -> Response:
    retention = _load_retention_or_proposal(db)
    if retention.chosen:
        return build_redirect(next)
    return render_template(request, "privacy/retention_prompt.html", retention=retention, next=next)


@router.post("/retention")
def save_retention(request: Request, actor: Admin, form: Annotated[RetentionForm, Form()]) -> Response:
    if not form.confirmed:
        requested = RetentionSettings(chosen=True, cleared_days=form.cleared_days, decided_days=form.decided_days)
        expired_counts = count_expired_posts(requested, MAX_COUNTED_POSTS)
        if any(expired_counts.values()):
            return render_template(
                request,
                "privacy/confirm_retention.html",
                form=form,
                expired_counts=expired_counts,
                days_by_status=requested.get_days_by_status(),
                max_count=MAX_COUNTED_POSTS,
            )
    with begin_transaction() as db:
        set_retention_periods(db, actor.name, form.cleared_days, form.decided_days)
    return build_redirect(form.next, "Retention saved.")


@router.get("/posts")
def find_post(_: Admin, case: Annotated[int, Query(ge=1, le=MAX_ID)]) -> Response:
    return build_redirect(f"{INDEX_PATH}/posts/{case}")


@router.get("/posts/{case}")
def show_post(request: Request, actor: Admin, db: DbSession, case: RowId) -> Response:
    post, plan = get_post(db, case), plan_erasure(db, list_post_version_ids(db, case))
    record_event(db, AuditEvent.CASE_VIEW, actor.name, case=case, batch=post.batch_id)
    return render_template(request, "privacy/post.html", post=post, plan=plan)


@router.post("/posts/{case}/erase")
def erase_post(actor: Admin, case: RowId) -> Response:
    return build_redirect(INDEX_PATH, str(erase_post_versions(actor.name, case)))


# The author pages use POST, which keeps names out of URLs, and so out of proxy logs and the browser's history.
@router.post("/authors")
def search_authors(request: Request, actor: Admin, db: DbSession, name: Annotated[IdentifierText, Form()]) -> Response:
    matches = find_authors(db, name)
    # A name without a match is not logged: an admin who checks an erasure would put the erased name back.
    record_event(db, AuditEvent.SEARCH, actor.name, action="author", erasable={"words": name if matches else None})
    return render_template(
        request, "privacy/authors.html", name=name, matches=matches, is_truncated=len(matches) == MAX_AUTHOR_MATCHES
    )


@router.post("/author")
def show_author(request: Request, actor: Admin, db: DbSession, selector: Annotated[AuthorSelector, Form()]) -> Response:
    author_data = get_author_data(db, selector.to_author())
    record_event(db, AuditEvent.AUTHOR_VIEW, actor.name, erasable=selector.model_dump())
    plan = plan_erasure(db, author_data.posts)
    return render_template(request, "privacy/author.html", author_data=author_data, plan=plan)


@router.get("/authors")
@router.get("/author")
@router.get("/retention")
def redirect_to_index(_: Admin) -> Response:
    """The browser's Back button requests the URL of a posted page with GET."""
    return build_redirect(INDEX_PATH)


@router.post("/author/export")
def export_author(actor: Admin, selector: Annotated[AuthorSelector, Form()]) -> Response:
    return api.download_author_export(actor, selector)


@router.post("/author/erase")
def erase_author(actor: Admin, form: Annotated[AuthorErasureRequest, Form()]) -> Response:
    result = erase_author_posts(actor.name, form.to_author(), allow_no_posts=form.allow_no_posts)
    return build_redirect(INDEX_PATH, str(result))
