"""The admin page that excludes sources from timelines and from learning."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import ValidationError
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.core.errors import AppError
from app.core.fields import CleanText
from app.policy.schemas import SourceRules
from app.policy.service import load_policy, save_policy
from app.posts.models import Post
from app.sources.models import LiveSource
from app.web.auth import Admin
from app.web.dependencies import DbSession
from app.web.templating import build_redirect, render_template
from app.web.validation_messages import format_validation_errors

router = APIRouter(prefix="/admin/insights")

_MAX_LISTED_SOURCES = 100


@router.get("")
def show_source_rules(request: Request, db: DbSession, actor: Admin) -> Response:
    rules = load_policy(db, SourceRules)
    sources = {*_list_post_sources(db), *db.scalars(select(LiveSource.name)), *rules.excluded_sources}
    return render_template(request, "insights/admin.html", rules=rules, sources=sorted(sources))


@router.post("")
def update_source_rules(
    db: DbSession,
    actor: Admin,
    timelines: Annotated[bool, Form()] = False,
    excluded: Annotated[list[CleanText] | None, Form()] = None,
    others: Annotated[CleanText, Form()] = "",
) -> Response:
    sources = [*(excluded or ()), *map(str.strip, others.splitlines())]
    try:
        save_policy(db, actor.name, SourceRules(timelines=timelines, excluded_sources=sources))
    except ValidationError as error:
        raise AppError(format_validation_errors(error.errors())) from None
    return build_redirect("/admin/insights", "Saved.")


def _list_post_sources(db: Session) -> list[str]:
    """Use a loose index scan, one query per source, because DISTINCT would read every post."""
    sources, select_first = [""], select(func.min(Post.source)).where(Post.external_id.is_not(None))
    while len(sources) <= _MAX_LISTED_SOURCES and (source := db.scalar(select_first.where(Post.source > sources[-1]))):
        sources.append(source)
    return sources[1:]
