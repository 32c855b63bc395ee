"""Keyset-paginated lists of open cases, decided cases and all posts."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Select, SQLColumnExpression, exists, func, select, tuple_
from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.clock import get_utc_now
from app.core.column_types import Unindexed
from app.core.db import force_custom_plan
from app.core.errors import AppError
from app.posts.models import Post, ScreeningJob
from app.posts.queries import POSTED_AT
from app.review.cases.filters import (
    CaseFilter,
    build_avoided_flags_filter,
    build_case_conditions,
    build_case_only_conditions,
)
from app.review.cases.list_items import CaseGroup, CaseListItem, list_case_items
from app.review.cases.queries import IS_LIVE_PRIORITY, is_live_priority
from app.review.cases.ranking import from_epoch_microseconds, to_epoch_microseconds
from app.review.enums import CaseStatus
from app.review.models import Case
from app.search.queries import fetch_first_matches

QUEUE_PAGE_SIZE = 50
_GROUP_COLUMNS = {"similar": Case.similar_id, "burst": Case.burst_id}
_MIN_GROUP_SIZES = {"similar": 2, "burst": 3}
_LARGE_SOURCE_POST_COUNT = 5000
_MAX_QUERIES_PER_PAGE = 4  # Collapsing groups shortens a page, so filling it can take several queries.


class _Cursor(NamedTuple):
    """A position in a list: the sort key and the id of the last row. Its text form is `CaseFilter.after`."""

    key: int
    id: int

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        return cls(*map(int, text.split("_"))) if text else None

    def __str__(self) -> str:
        return f"{self.key}_{self.id}"


@dataclass(frozen=True, slots=True)
class QueuePage:
    rows: list[CaseListItem]
    next: str | None  # The `after` of the next page.
    as_of: datetime  # For `decide_matching_cases`, which leaves out cases that were opened later.


def get_queue_page(db: Session, actor: Actor, case_filter: CaseFilter, size: int = QUEUE_PAGE_SIZE) -> QueuePage:
    """Return one page: open cases by rank, decided cases by latest decision, and other lists newest first.

    A group of open cases is collapsed to one row, whose `group` is set. A live priority case always has its own row.
    """
    as_of = get_utc_now()
    if case_filter.status == "open" and not (case_filter.similar or case_filter.burst):
        _record_access(db, actor, case_filter)
        return QueuePage(*_list_grouped_items(db, actor, case_filter, size), as_of)
    post_ids, next_cursor = list_post_ids(db, actor, case_filter, size)
    return QueuePage(list_case_items(db, post_ids), next_cursor, as_of)


def list_post_ids(
    db: Session, actor: Actor, case_filter: CaseFilter, size: int = QUEUE_PAGE_SIZE
) -> tuple[list[int], str | None]:
    """Return the post ids of one ungrouped page, and the `after` of the next page."""
    _record_access(db, actor, case_filter)
    cursors = _fetch_cursors(db, actor, case_filter, _Cursor.parse(case_filter.after), size + 1)
    return [cursor.id for cursor in cursors[:size]], str(cursors[size - 1]) if len(cursors) > size else None


def get_case_groups(db: Session, cases: Sequence[Case]) -> dict[int, list[CaseGroup]]:
    """Return, by case id, the groups of open cases that each of `cases` belongs to, near-identical posts first."""
    groups: dict[int, list[CaseGroup]] = {case.id: [] for case in cases}
    if not cases:
        return groups
    for kind, column in _GROUP_COLUMNS.items():
        group_ids = {case.id: getattr(case, column.key) for case in cases}
        statement = (
            select(column, func.count())
            .where(column.in_(set(group_ids.values())), Case.status == CaseStatus.OPEN)
            .group_by(column)
            .having(func.count() >= _MIN_GROUP_SIZES[kind])
        )
        sizes = dict(db.execute(statement).all())
        for case_id, group_id in group_ids.items():
            if group_id in sizes:
                groups[case_id].append(CaseGroup(kind, group_id, sizes[group_id]))
    return groups


def _list_grouped_items(
    db: Session, actor: Actor, case_filter: CaseFilter, size: int
) -> tuple[list[CaseListItem], str | None]:
    page_items: list[CaseListItem] = []
    cursor = _Cursor.parse(case_filter.after)
    listed_group_ids: dict[str, set[int]] = {kind: set() for kind in _GROUP_COLUMNS}
    for _ in range(_MAX_QUERIES_PER_PAGE):
        not_collapsed = [
            IS_LIVE_PRIORITY | _GROUP_COLUMNS[kind].not_in(ids) for kind, ids in listed_group_ids.items() if ids
        ]
        remaining = size - len(page_items)
        cursors = _fetch_cursors(db, actor, case_filter, cursor, remaining + 1, not_collapsed)
        items = list_case_items(db, [row.id for row in cursors[:remaining]])
        groups = get_case_groups(db, [item.case for item in items if item.case and not is_live_priority(item.case)])
        for item in items:
            if item_groups := groups.get(item.id):
                if any(group.id in listed_group_ids[group.kind] for group in item_groups):
                    continue
                item.group = item_groups[0]
                listed_group_ids[item.group.kind].add(item.group.id)
            page_items.append(item)
        if len(cursors) <= remaining:
            return page_items, None
        cursor = cursors[remaining - 1]
        if len(page_items) == size:
            break
    return page_items, str(cursor)


def _record_access(db: Session, actor: Actor, case_filter: CaseFilter) -> None:
    """Audit a search, and a list of one author's posts."""
    author = {"author": case_filter.author, "author_id": case_filter.author_id}
    if case_filter.q:
        record_event(db, AuditEvent.SEARCH, actor.name, erasable={"words": case_filter.q, **author})
    if any(author.values()):
        record_event(db, AuditEvent.AUTHOR_VIEW, actor.name, erasable={**author, "source": case_filter.source})


def _fetch_cursors(
    db: Session,
    actor: Actor,
    case_filter: CaseFilter,
    after: _Cursor | None,
    limit: int,
    extra_conditions: Sequence[ColumnElement[bool]] = (),
) -> list[_Cursor]:
    """Return the positions of the first `limit` matching rows that follow `after`."""
    if case_filter.status == "any" and build_case_only_conditions(case_filter):
        # Only cases can match. List the open ones, then the decided ones, whose ranks are negative.
        open_filter = case_filter.model_copy(update={"status": "open"})
        decided_filter = case_filter.model_copy(update={"status": "decided"})
        if after and after.key < 0:
            return _fetch_cursors(db, actor, decided_filter, after, limit)
        cursors = _fetch_cursors(db, actor, open_filter, after, limit)
        if len(cursors) < limit:
            cursors += _fetch_cursors(db, actor, decided_filter, None, limit - len(cursors))
        return cursors
    statement = (
        _select_cases(case_filter, after) if case_filter.has_case_status else _select_posts(db, case_filter, after)
    )
    statement = statement.where(build_avoided_flags_filter(actor, case_filter), *extra_conditions)
    rows = fetch_first_matches(db, statement, case_filter.q, limit)
    return [_Cursor(to_epoch_microseconds(key) if isinstance(key, datetime) else key, id) for key, id in rows]


def _select_cases(case_filter: CaseFilter, after: _Cursor | None) -> Select[Any, int]:
    statement = select(Case.rank, Case.id).where(*build_case_conditions(case_filter)).order_by(Case.rank, Case.id)
    return statement.where(tuple_(Case.rank, Case.id) > tuple(after)) if after else statement


def _select_posts(db: Session, case_filter: CaseFilter, after: _Cursor | None) -> Select[Any, int]:
    """Select posts by descending id or, given a time range, by posting time, so that one index filters and sorts."""
    conditions = _build_post_conditions(db, case_filter)
    statement: Select[Any, int]
    if time_conditions := case_filter.time_range.build_conditions(POSTED_AT):
        statement = select(POSTED_AT.label("key"), Post.id).order_by(POSTED_AT.desc(), Post.id.desc())
        conditions += time_conditions
        if after:
            after_time = _get_cursor_time(after)
            conditions += [after_time >= POSTED_AT, (after_time > POSTED_AT) | (Post.id < after.id)]
    else:
        statement = select(Post.id.label("key"), Post.id).order_by(Post.id.desc())
        conditions += [Post.id < after.id] if after else []
    return statement.select_from(Post).outerjoin(Case, Case.id == Post.id).where(*conditions)


def _build_post_conditions(db: Session, case_filter: CaseFilter) -> list[ColumnElement[bool]]:
    conditions = build_case_only_conditions(case_filter)
    if case_filter.batch:
        conditions.append(Post.batch_id == case_filter.batch)
    if case_filter.source:
        source_column: SQLColumnExpression[str] = Post.source
        if db.scalar(select(Post.id).filter_by(source=case_filter.source).offset(_LARGE_SOURCE_POST_COUNT).limit(1)):
            source_column = Unindexed(Post.source)  # Otherwise SQLite sorts all posts of the source.
        conditions.append(source_column == case_filter.source)
    for column, value in ((Post.author, case_filter.author), (Post.author_id, case_filter.author_id)):
        if value:
            # The subquery reads only the index, so at most one page of a prolific author's rows is fetched.
            conditions.append(Post.id.in_(select(Post.id).where(column == value).correlate(None)))
            force_custom_plan(db)  # The generic plan is five times slower for a prolific author.
    if case_filter.status == "cleared":
        conditions += [Case.id.is_(None), ~exists().where(ScreeningJob.post_id == Post.id)]
    return conditions


def _get_cursor_time(cursor: _Cursor) -> datetime:
    try:
        return from_epoch_microseconds(cursor.key)
    except OverflowError:
        raise AppError(f'"after" ({cursor}) is not from this list. Start again from its first page.') from None
