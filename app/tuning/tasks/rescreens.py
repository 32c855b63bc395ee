"""The rescreen job: screens selected posts again, newest first, one group at a time."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.classifier.labels import Lane
from app.core.db import begin_transaction
from app.core.leases import Lease
from app.posts.models import Post
from app.posts.queries import has_waiting_posts
from app.screenings.active_model import get_current_tuning
from app.screenings.jobs import MAX_GROUP_POSTS, count_posts_in_group
from app.screenings.models import Screening
from app.screenings.queries import build_current_screening_join
from app.screenings.tasks import ScreeningResult, screen_posts
from app.tuning.models import Rescreen
from app.tuning.queries import build_rescreen_conditions
from app.tuning.schemas import RescreenFilter
from app.tuning.tasks.runs import execute_next_run, release_run


def run_next_rescreen_chunk(max_posts: int = MAX_GROUP_POSTS) -> bool:
    """Rescreen one group, unless a new post is waiting. Return whether there was one.

    A busy live feed always has some post under lease, so only posts that no worker has acquired count as waiting.
    """
    with begin_transaction() as db:
        if has_waiting_posts(db, is_live=True) or has_waiting_posts(db, is_live=False):
            return False
    return execute_next_run(Rescreen, lambda rescreen, lease: _rescreen_group(rescreen, lease, max_posts))


def _rescreen_group(rescreen: Rescreen, lease: Lease, max_posts: int) -> None:
    with begin_transaction() as db:
        if not (post_ids := _list_next_post_ids(db, rescreen, max_posts)):
            release_run(db, rescreen, lease, is_done=True)
            return

    def record_progress(db: Session, result: ScreeningResult) -> None:
        release_run(
            db,
            rescreen,
            lease,
            is_done=False,
            cursor_id=min(post_ids),
            screened_count=rescreen.screened_count + len(result.screenings),
            queued_count=rescreen.queued_count + len(result.cases),
            urgent_count=rescreen.urgent_count + sum(case.lane == Lane.URGENT for case in result.cases),
            attempts=0,
        )

    screen_posts(post_ids, before_commit=record_progress)


def _list_next_post_ids(db: Session, rescreen: Rescreen, max_posts: int) -> list[int]:
    rows = db.execute(
        select(Post.id, func.length(Post.text))
        .join(Screening, build_current_screening_join())
        .where(Post.id.between(rescreen.lowest_id, rescreen.cursor_id - 1))
        .where(*build_rescreen_conditions(RescreenFilter(**rescreen.filters), get_current_tuning(db).version))
        .order_by(Post.id.desc())
        .limit(max_posts)
    ).all()
    return [post_id for post_id, _ in rows[: count_posts_in_group([length for _, length in rows])]]
