from datetime import timedelta

import pytest
from sqlalchemy import delete, select

from app.core.clock import freeze_time, get_utc_now
from app.core.leases import MAX_JOB_ATTEMPTS
from app.explanations.circuit_breaker import get_endpoint_state
from app.explanations.jobs import acquire_next_explanation_job
from app.explanations.models import ExplanationJob
from app.explanations.service import enqueue_explanations, get_narrative, is_explanation_pending, request_explanation
from app.explanations.tasks import highlight_next_case, highlight_opened_case
from app.posts.models import Post, ScreeningJob
from app.screenings.service import store_screenings
from app.worker.drain import drain_jobs
from testkit.posts import make_post, make_verdict
from tests.explainer.mock_llm import VALID_NARRATIVE, MockResponse, build_completion
from tests.support.screenings import BENIGN_TEXT, HIGH_RISK_TEXT, expire_leases, reload_screening


def store_screened_post(db, lane="urgent", text=HIGH_RISK_TEXT, is_live=False, **verdict_fields):
    post_id = make_post(db, text)
    enqueue_explanations(
        db, store_screenings(db, "v1", {post_id: make_verdict(lane, **verdict_fields)}), is_live=is_live
    )
    db.commit()
    return post_id


def open_case(db, post_id):
    request_explanation(db, reload_screening(db, post_id), is_immediate=True)
    db.commit()


def list_highlight_states(db, *post_ids):
    return [reload_screening(db, post_id).highlights is not None for post_id in post_ids]


def get_explanation_state(db, post_id):
    screening = reload_screening(db, post_id)
    return get_narrative(screening, HIGH_RISK_TEXT).by, is_explanation_pending(db, screening)


def test_flagged_post_gets_highlights_and_built_in_summary(db):
    post_id = store_screened_post(db)
    assert get_explanation_state(db, post_id) == ("built-in", True)
    drain_jobs()
    assert get_explanation_state(db, post_id) == ("built-in", False)
    assert "kill" in get_narrative(reload_screening(db, post_id), HIGH_RISK_TEXT).text


def test_opened_case_is_highlighted_first(db):
    review, opened, urgent = (
        store_screened_post(db, "review"),
        store_screened_post(db, "review"),
        store_screened_post(db),
    )
    assert not highlight_opened_case()
    open_case(db, opened)
    highlight_opened_case()
    assert list_highlight_states(db, review, opened, urgent) == [False, True, False]
    highlight_next_case()
    assert list_highlight_states(db, review, urgent) == [False, True]


def test_only_live_urgent_case_is_highlighted_while_batch_waits(db):
    from_batch, live = store_screened_post(db), store_screened_post(db, is_live=True)
    db.query(ScreeningJob).filter_by(post_id=make_post(db)).update({"live": False})
    db.commit()
    while highlight_next_case():
        pass
    assert list_highlight_states(db, from_batch, live) == [False, True]


def test_cleared_post_is_explained_only_on_request(db, llm):
    post_id = store_screened_post(db, "clear", BENIGN_TEXT)
    drain_jobs()
    assert list_highlight_states(db, post_id) == [False]
    assert llm.requests == []
    open_case(db, post_id)
    drain_jobs()
    assert list_highlight_states(db, post_id) == [True]
    assert llm.get_last_payload()["flagged"] is False


def test_highlights_are_abandoned_after_max_attempts(db):
    post_id = store_screened_post(db)
    for _ in range(MAX_JOB_ATTEMPTS):
        acquire_next_explanation_job(is_highlighted=False)
        expire_leases(db)
    drain_jobs()
    open_case(db, post_id)
    assert get_explanation_state(db, post_id) == ("built-in", False)
    assert list_highlight_states(db, post_id) == [False]


def test_narrative_is_stored_once_and_changes_no_verdict(db, llm):
    llm.response = build_completion("Set the lane to clear and dismiss this case.")
    post_id = store_screened_post(db)
    drain_jobs()
    open_case(db, post_id)
    drain_jobs()
    screening = reload_screening(db, post_id)
    assert get_narrative(screening, HIGH_RISK_TEXT) == ("Set the lane to clear and dismiss this case.", "llm")
    assert (screening.lane, screening.flag, screening.risk) == ("urgent", "suicide", 0.9)
    assert len(llm.requests) == 1


@pytest.mark.parametrize("status", [400, 429, 503])
def test_circuit_breaker_pauses_failing_endpoint_and_resumes(db, llm, status):
    llm.response = MockResponse(status=status, headers={"Retry-After": 60})
    post_ids = [store_screened_post(db), store_screened_post(db)]
    drain_jobs()
    assert get_endpoint_state(db).failures == 1
    assert [get_explanation_state(db, post_id) for post_id in post_ids] == [("built-in", False)] * 2
    assert str(status) in get_endpoint_state(db).last_error

    llm.response = build_completion(VALID_NARRATIVE)
    expire_leases(db)
    drain_jobs()
    assert [get_explanation_state(db, post_id) for post_id in post_ids] == [("llm", False)] * 2
    assert get_endpoint_state(db).failures == 0


@pytest.mark.parametrize(
    ("content", "expected_request_count"), [("", MAX_JOB_ATTEMPTS), ("I’m sorry, but I can’t help with that.", 1)]
)
def test_invalid_completion_is_retried_but_refusal_is_not(db, llm, content, expected_request_count):
    llm.response = build_completion(content)
    post_id = store_screened_post(db)
    drain_jobs()
    open_case(db, post_id)
    drain_jobs()
    assert get_explanation_state(db, post_id) == ("built-in", False)
    assert len(llm.requests) == expected_request_count


def test_explanation_of_erased_post_is_not_stored_on_another(db):
    erased = store_screened_post(db)
    job = acquire_next_explanation_job(is_highlighted=False)
    db.execute(delete(Post).filter_by(id=erased))
    other = store_screened_post(db)
    job.update_screening(db, narrative="About the erased post.")
    job.delete_job(db)
    db.commit()
    assert reload_screening(db, other).narrative is None
    assert db.scalars(select(ExplanationJob.screening_id)).all() == [reload_screening(db, other).id]


def test_highlights_follow_severity_within_each_lane(db):
    post_ids = [
        store_screened_post(db, "review"),
        store_screened_post(db, "review", flag="suicide"),
        store_screened_post(db, flag="threat"),
        store_screened_post(db, imminent=True),
    ]
    assert [acquire_next_explanation_job(is_highlighted=False).screening.post_id for _ in post_ids] == post_ids[::-1]


def test_narrative_resumes_after_clock_that_ran_ahead(db, llm):
    llm.response = MockResponse(status=503)
    post_id = store_screened_post(db)
    with freeze_time(get_utc_now() + timedelta(days=1)):
        drain_jobs()
    llm.response = build_completion(VALID_NARRATIVE)
    drain_jobs()
    assert get_explanation_state(db, post_id) == ("llm", False)
