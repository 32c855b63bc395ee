"""Read queries of the review.follow_ups package."""

from sqlalchemy import Select, exists, select, tuple_
from sqlalchemy.orm import Session, aliased

from app.accounts.models import User
from app.accounts.permissions import Actor
from app.review.cases.blind_review import build_second_review_filter
from app.review.cases.list_items import list_case_items
from app.review.follow_ups.schemas import FollowUpList, FollowUpView
from app.review.models import Case, FollowUp

FOLLOW_UP_PAGE_SIZE = 50
IS_OPEN_FOLLOW_UP = FollowUp.closed_at.is_(None)

_Closer = aliased(User)


def list_case_follow_ups(db: Session, case_id: int) -> list[FollowUpView]:
    """Return the follow-ups of a case, oldest first. Only the last can be open."""
    statement = _select_follow_up_views().where(FollowUp.case_id == case_id).order_by(FollowUp.id)
    return [FollowUpView(*row) for row in db.execute(statement)]


def get_follow_up_page(
    db: Session,
    viewer: Actor,
    *,
    is_closed: bool = False,
    owner_id: int | None = None,
    after: int | None = None,
    page_size: int = FOLLOW_UP_PAGE_SIZE,
) -> FollowUpList:
    """Return open follow-ups by ascending `due_at`, or closed ones by descending `closed_at`."""
    if is_closed:
        # A closed follow-up would reveal the first decision of a case that `viewer` is eligible to review blind.
        is_blinded = exists().where(Case.id == FollowUp.case_id, build_second_review_filter(viewer))
        statement = _select_follow_up_views().where(~IS_OPEN_FOLLOW_UP, ~is_blinded)
        statement = statement.order_by(FollowUp.closed_at.desc(), FollowUp.id.desc())
    else:
        statement = _select_follow_up_views().where(IS_OPEN_FOLLOW_UP).order_by(FollowUp.due_at, FollowUp.id)
    if owner_id:
        statement = statement.where(FollowUp.owner_id == owner_id)
    sort_column = FollowUp.closed_at if is_closed else FollowUp.due_at
    if after and (cursor_time := db.scalar(select(sort_column).where(FollowUp.id == after))):
        sort_key, cursor = tuple_(sort_column, FollowUp.id), (cursor_time, after)
        statement = statement.where(sort_key < cursor if is_closed else sort_key > cursor)

    views = [FollowUpView(*row) for row in db.execute(statement.limit(page_size + 1))]
    next_cursor = views[page_size - 1].follow_up.id if len(views) > page_size else None
    views = views[:page_size]
    case_items = {item.id: item for item in list_case_items(db, [view.follow_up.case_id for view in views])}
    items = [(view, case_items[view.follow_up.case_id]) for view in views if view.follow_up.case_id in case_items]
    return FollowUpList(items, next_cursor)


def _select_follow_up_views() -> Select[FollowUp, str, str]:
    return (
        select(FollowUp, User.name, _Closer.name)
        .outerjoin(User, User.id == FollowUp.owner_id)
        .outerjoin(_Closer, _Closer.id == FollowUp.closed_by)
        .execution_options(populate_existing=True)
    )
