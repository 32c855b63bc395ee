"""FastAPI dependencies and parameter types: one transaction per request, and row ids."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from fastapi.concurrency import contextmanager_in_threadpool
from sqlalchemy.orm import Session

from app.core.db import begin_transaction
from app.core.pagination import MAX_ID


async def _open_transaction(request: Request) -> AsyncIterator[Session]:
    # Wait on the semaphore, not in the thread pool, whose threads the requests that hold connections still need.
    async with request.app.state.transactions, contextmanager_in_threadpool(begin_transaction()) as db:
        yield db


# The "function" scope commits before the response is sent, so an acknowledged write is durable.
DbSession = Annotated[Session, Depends(_open_transaction, scope="function")]
RowId = Annotated[int, Path(ge=1, le=MAX_ID)]
BeforeId = Annotated[int | None, Query(ge=1, le=MAX_ID, description="List only those with a lower id.")]
