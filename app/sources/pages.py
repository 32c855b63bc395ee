"""The admin page for live sources, and the endpoint that receives their events."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.core.errors import AppError
from app.core.fields import CleanText
from app.core.urls import build_public_url
from app.parsers import MAX_SOURCE_CHARACTERS
from app.sources import queries, service
from app.sources.platforms import PLATFORMS
from app.sources.service import set_inactivity_threshold, set_source_secret
from app.sources.tasks import receive_source_event
from app.web.auth import PUBLIC_ACCESS, Admin
from app.web.dependencies import DbSession, RowId
from app.web.templating import build_redirect, render_template

router = APIRouter()

MAX_EVENT_BYTES = 8_000_000


@router.post("/hooks/{source_id}", dependencies=[PUBLIC_ACCESS], max_body_size=MAX_EVENT_BYTES)
async def receive_event(request: Request, source_id: RowId) -> dict[str, int]:
    """The request is authenticated by its signature."""
    stored_posts = await run_in_threadpool(receive_source_event, source_id, request.headers, await request.body())
    return {"posts": len(stored_posts)}


@router.get("/admin/sources")
def list_sources(request: Request, _: Admin, db: DbSession) -> Response:
    hook_url_prefix = build_public_url("/hooks/") or f"{request.base_url}hooks/"
    return render_template(
        request,
        "sources/sources.html",
        sources=queries.list_sources(db),
        platforms=PLATFORMS,
        hook_url_prefix=hook_url_prefix,
    )


@router.post("/admin/sources")
def add_source(
    actor: Admin,
    db: DbSession,
    name: Annotated[CleanText, Form(max_length=MAX_SOURCE_CHARACTERS, pattern=r"\S")],
    platform: Annotated[Literal["discourse", "mastodon"], Form()],
) -> Response:
    service.add_source(db, actor.name, name.strip(), platform)
    return build_redirect("/admin/sources", "Source added. Follow its steps to connect it.")


@router.post("/admin/sources/{source_id}/secret")
def save_secret(actor: Admin, db: DbSession, source_id: RowId, secret: Annotated[CleanText, Form()]) -> Response:
    if not re.fullmatch(r"\S{12,200}", secret.strip()):
        raise AppError("The secret must have 12 to 200 characters, without spaces.")
    set_source_secret(db, actor.name, source_id, secret.strip())
    return build_redirect("/admin/sources", "Secret saved.")


@router.post("/admin/sources/{source_id}/silence")
def save_inactivity_threshold(
    actor: Admin, db: DbSession, source_id: RowId, hours: Annotated[int, Form(ge=1, le=8760)]
) -> Response:
    set_inactivity_threshold(db, actor.name, source_id, hours)
    return build_redirect("/admin/sources", "Saved.")


@router.post("/admin/sources/{source_id}/remove")
def remove_source(actor: Admin, db: DbSession, source_id: RowId) -> Response:
    service.remove_source(db, actor.name, source_id)
    return build_redirect("/admin/sources", "Source removed. Its posts stay.")
