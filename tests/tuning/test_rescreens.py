import pytest
from sqlalchemy import delete, func, select

from app.core.errors import AppError
from app.core.jobs import JobType
from app.posts.models import Post
from app.review.models import Case
from app.screenings.models import Screening
from app.screenings.queries import get_current_screening
from app.tuning.schemas import RescreenFilter
from app.tuning.service import cancel_rescreen, create_rescreen, set_thresholds
from app.tuning.tasks.rescreens import run_next_rescreen_chunk
from app.worker.drain import drain_jobs
from testkit.posts import make_post
from tests.support.queue import get_time_days_ago
from tests.tuning.helpers import make_decided_posts, make_screened_posts

pytestmark = pytest.mark.usefixtures("stub_model")


def start_rescreen(db, thresholds, **filters):
    set_thresholds(db, "admin", thresholds)
    rescreen = create_rescreen(db, "admin", RescreenFilter(**filters))
    db.commit()
    return rescreen


def get_case_state(db, case_id):
    return tuple(db.execute(select(Case.status, Case.lane).filter_by(id=case_id)).one())


def test_rescreen_opens_and_upgrades_cases_but_not_decided_ones(db):
    [dismissed_id] = make_decided_posts(db, "abuse", "none")
    cleared_id, open_id = make_screened_posts(db, "fine", "abuse")
    rescreen = start_rescreen(db, {"suicide": 0.02})
    while run_next_rescreen_chunk(max_posts=2):
        pass
    assert get_case_state(db, cleared_id) == ("open", "urgent")
    assert get_case_state(db, open_id) == ("open", "urgent")
    assert get_case_state(db, dismissed_id) == ("decided", "review")
    db.refresh(rescreen)
    assert rescreen.state == "done"
    assert rescreen.screened_count == rescreen.post_count == 3
    assert rescreen.urgent_count == rescreen.queued_count == 2


def test_rescreen_never_lowers_an_open_case(db, install_stub_model):
    [case_id] = make_screened_posts(db, "risk")
    install_stub_model("insensitive").heads.bias[:] = -20
    start_rescreen(db, {})
    drain_jobs(JobType.RESCREEN)
    assert get_current_screening(db, case_id).lane == "clear"
    assert get_case_state(db, case_id) == ("open", "urgent")


def test_rescreen_screens_each_matching_post_once_for_a_version(db):
    [matching_id] = make_screened_posts(db, "fine", source="forum", created_at=get_time_days_ago(1))
    make_screened_posts(db, "fine", source="chat", created_at=get_time_days_ago(1))
    make_screened_posts(db, "fine", source="forum", created_at=get_time_days_ago(30))
    filters = {"source": "forum", "since": f"{get_time_days_ago(7):%Y-%m-%d}"}
    start_rescreen(db, {"stress": 0.6}, **filters)
    drain_jobs(JobType.RESCREEN)
    assert db.scalars(select(Screening.post_id).filter_by(model_version="stub.1")).all() == [matching_id]
    with pytest.raises(AppError, match="nothing to screen again"):
        start_rescreen(db, {}, **filters)


def test_rescreen_yields_to_new_posts_and_keeps_its_work_when_cancelled(db):
    make_screened_posts(db, "fine", "fine")
    rescreen = start_rescreen(db, {"stress": 0.6})
    make_post(db, "risk")
    db.commit()
    assert not run_next_rescreen_chunk()
    drain_jobs(JobType.SCORE_LIVE)
    assert run_next_rescreen_chunk(max_posts=1)
    cancel_rescreen(db, "admin", rescreen.id)
    db.commit()
    assert not run_next_rescreen_chunk()
    assert db.scalar(select(func.count()).select_from(Screening)) == 4


def test_rescreen_skips_a_post_erased_while_it_is_scored(db, stub_model):
    erased_id, kept_id = make_screened_posts(db, "abuse", "fine")
    rescreen = start_rescreen(db, {"stress": 0.6})
    split_text = stub_model.splitter.split

    def erase_and_split(text):
        if text.startswith("abuse"):
            db.execute(delete(Post).filter_by(id=erased_id))
            db.commit()
        return split_text(text)

    stub_model.splitter.split = erase_and_split
    drain_jobs(JobType.RESCREEN)
    db.refresh(rescreen)
    assert rescreen.state == "done"
    assert rescreen.screened_count == 1
    assert get_current_screening(db, kept_id).model_version == "stub.1"
