"""`POST /api/v1/posts`."""

from collections.abc import AsyncGenerator, Callable, Coroutine
from typing import Annotated, Any, override

import anyio
from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from sqlalchemy import exists, select

from app.accounts.permissions import SourceActor
from app.core.db import begin_transaction
from app.core.errors import AppError, ForbiddenError
from app.parsers import IncomingPost
from app.posts.json_limit import JsonValueCounter
from app.posts.models import ScreeningJob
from app.posts.schemas import SubmittedPost
from app.posts.service import StoredPost, store_posts
from app.review.cases.serialization import CaseJson, serialize_cases
from app.web.auth import Submitter

MAX_POSTS_PER_REQUEST = 1000
MAX_REQUEST_BYTES = 128_000_000
MAX_JSON_VALUES = 500_000
MAX_WAIT_SECONDS = 30
# The time beyond `wait` in which a request may finish storing its posts and reading their verdicts.
WAIT_GRACE_SECONDS = 2
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.02, 0.25


class StorageTimeoutError(AppError):
    status = 503
    code = "unavailable"


class _ValueLimitedRequest(Request):
    @override
    async def stream(self) -> AsyncGenerator[bytes]:
        counter = JsonValueCounter()
        async for chunk in super().stream():
            if not counter.add_chunk(chunk, MAX_JSON_VALUES):
                raise AppError(
                    f"The request has more than {MAX_JSON_VALUES:,} JSON values. "
                    f"Send at most {MAX_POSTS_PER_REQUEST} posts in a request, without unused fields."
                )
            yield chunk


class _ValueLimitedRoute(APIRoute):
    @override
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def read_body_and_handle(request: Request) -> Response:
            request = _ValueLimitedRequest(request.scope, request.receive)
            await request.body()  # Read here, because FastAPI would turn the AppError into a generic 400.
            return await handle_request(request)

        return read_body_and_handle


router = APIRouter(tags=["Posts"], route_class=_ValueLimitedRoute)


class Submission(BaseModel):
    posts: list[SubmittedPost] = Field(max_length=MAX_POSTS_PER_REQUEST, fail_fast=True)


class Receipt(BaseModel):
    case: int | None = Field(description="The Screener's id for the post. Null if it was erased, and so not stored.")
    duplicate: bool
    post: CaseJson | None = Field(None, description="Only with `wait`. Its `status` is `received` if time ran out.")


class Receipts(BaseModel):
    posts: list[Receipt]


@router.post("/posts", status_code=202, max_body_size=MAX_REQUEST_BYTES, response_model_exclude_unset=True)
async def submit_posts(
    actor: Submitter,
    submission: Submission,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for verdicts.")] = 0,
) -> Receipts:
    """Stores the posts, all or none, and answers once they are stored.

    With `wait`, the answer comes at most two seconds after that time. It is a 503 if the posts are not stored by then.
    """
    source = actor.source if isinstance(actor, SourceActor) else None
    if source and any(post.source not in (None, source) for post in submission.posts):
        raise ForbiddenError(f"This token submits posts for the source {source} only.")
    posts = [post.to_incoming_post(source) for post in submission.posts]
    if wait:
        return await _store_and_wait(posts, wait)
    stored_posts = await anyio.to_thread.run_sync(_store_and_commit, posts)
    return Receipts(posts=[Receipt(case=case, duplicate=duplicate) for case, duplicate in stored_posts])


async def _store_and_wait(posts: list[IncomingPost], wait_seconds: float) -> Receipts:
    """A thread that is abandoned at the deadline continues, so its posts may still be stored after a 503."""
    wait_deadline = anyio.current_time() + wait_seconds
    stored_posts: list[StoredPost] | None = None
    cases: dict[int | None, CaseJson] = {}
    with anyio.CancelScope(deadline=wait_deadline + WAIT_GRACE_SECONDS):
        stored_posts = await anyio.to_thread.run_sync(_store_and_commit, posts, abandon_on_cancel=True)
        post_ids = [post.case for post in stored_posts if post.case]
        with anyio.CancelScope(deadline=wait_deadline):
            await _wait_until_screened(post_ids)
        cases = await anyio.to_thread.run_sync(_load_cases, post_ids, abandon_on_cancel=True)
    if stored_posts is None:
        raise StorageTimeoutError("The database is busy, and the posts were not stored within `wait`. Send them again.")
    return Receipts(
        posts=[Receipt(case=case, duplicate=duplicate, post=cases.get(case)) for case, duplicate in stored_posts]
    )


async def _wait_until_screened(post_ids: list[int]) -> None:
    poll_seconds = _MIN_POLL_SECONDS
    while await anyio.to_thread.run_sync(_has_unscreened_posts, post_ids, abandon_on_cancel=True):
        await anyio.sleep(poll_seconds)
        poll_seconds = min(poll_seconds * 1.3, _MAX_POLL_SECONDS)


def _store_and_commit(posts: list[IncomingPost]) -> list[StoredPost]:
    with begin_transaction() as db:
        return store_posts(db, posts)


def _has_unscreened_posts(post_ids: list[int]) -> bool:
    with begin_transaction() as db:
        return bool(db.scalar(select(exists().where(ScreeningJob.post_id.in_(post_ids)))))


def _load_cases(post_ids: list[int]) -> dict[int | None, CaseJson]:
    with begin_transaction() as db:
        return {case["case"]: case for case in serialize_cases(db, post_ids)}
