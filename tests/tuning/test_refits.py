from dataclasses import replace
from datetime import timedelta

import numpy as np
import orjson
import pytest
from sqlalchemy import update

from app.classifier.labels import REQUIRED_SIGNALS
from app.core.clock import get_utc_now
from app.core.errors import AppError, ConflictError
from app.core.jobs import JobType
from app.policy.schemas import SourceRules
from app.policy.service import save_policy
from app.screenings.active_model import get_active_model
from app.tuning import fitting
from app.tuning.comparison import ModelComparison
from app.tuning.models import Refit
from app.tuning.queries import get_promotion_blocked_reason, get_refit, is_previous_tuning_inactive
from app.tuning.service import (
    cancel_run,
    create_refit,
    promote_refit,
    record_base_model_change,
    rollback_refit,
    set_thresholds,
)
from app.tuning.tasks.refits import run_next_refit
from app.worker.drain import drain_jobs
from tests.support.audit import get_audit_entries
from tests.tuning.helpers import make_decided_posts, make_screening, run_refit, seed_dismissed_slang


@pytest.fixture
def decisions(db, stub_model):
    seed_dismissed_slang(db)


@pytest.fixture
def insensitive_heads(stub_model):
    heads = stub_model.heads
    return replace(heads, bias=heads.bias - 3 * (np.array(heads.outputs) == "risk"))


def run_and_promote_refit(db):
    refit = run_refit(db)
    promote_refit(db, "admin", refit.id)
    db.commit()
    return refit


def list_model_actions(db):
    return [entry["action"] for entry in get_audit_entries(db, "model")]


def test_refit_changes_nothing_until_promoted(db, decisions):
    refit = run_refit(db)
    held_out = ModelComparison.model_validate(refit.comparison).held_out
    assert held_out.harmless_queued.current == held_out.harmless_queued.posts > 0
    assert held_out.harmless_queued.candidate == 0
    held_out_count = held_out.harmless_queued.posts + held_out.abuse_queued.posts + held_out.risk_urgent.posts
    assert refit.decision_count + held_out_count == 51
    assert make_screening(db, "wipe").lane == "review"
    assert get_active_model().version == "stub"


@pytest.mark.parametrize("signals", [REQUIRED_SIGNALS, None], ids=["three signals", "seven signals"])
def test_promote_refit_reaches_the_screening_job(db, decisions, install_stub_model, signals):
    if signals:
        install_stub_model("stub", signals)
    run_and_promote_refit(db)
    screenings = [make_screening(db, words) for words in ("wipe", "abuse", "risk", "wipe risk", "distress", "fine")]
    assert [screening.lane for screening in screenings] == ["clear", "review", "urgent", "urgent", "review", "clear"]
    assert {screening.model_version for screening in screenings} == {"stub.1"}
    assert list_model_actions(db) == ["refit", "promoted"]


def test_rollback_refit_steps_through_earlier_refits_and_keeps_thresholds(db, decisions):
    first_refit = run_and_promote_refit(db)
    run_and_promote_refit(db)
    set_thresholds(db, "admin", {"stress": 0.7})
    assert rollback_refit(db, "admin").refit_id == first_refit.id
    assert make_screening(db, "wipe").lane == "clear"
    tuning = rollback_refit(db, "admin")
    assert tuning.refit_id is None
    assert tuning.thresholds == {"stress": 0.7}
    assert make_screening(db, "wipe").lane == "review"
    with pytest.raises(ConflictError, match="nothing to roll back"):
        rollback_refit(db, "admin")


def test_refit_keeps_risk_urgent_when_the_team_dismisses_it(db, stub_model):
    make_decided_posts(db, "risk", "none", 60)
    run_and_promote_refit(db)
    assert make_screening(db, "risk").lane == "urgent"


def test_promote_refit_refuses_a_candidate_that_loses_safety_set_risk(db, decisions, insensitive_heads, monkeypatch):
    monkeypatch.setattr(fitting, "interpolate_heads", lambda *_, **__: insensitive_heads)
    with pytest.raises(ConflictError, match=r"less suicide risk .* safety set"):
        promote_refit(db, "admin", run_refit(db).id)


def test_refit_falls_back_to_keeping_risk_when_the_fit_loses_it(db, decisions, insensitive_heads, monkeypatch):
    monkeypatch.setattr(fitting, "fit_heads", lambda *_: insensitive_heads)
    assert run_and_promote_refit(db).keeps_risk
    assert make_screening(db, "risk").lane == "urgent"


def test_promote_refit_refuses_a_candidate_with_one_held_out_miss(db, decisions):
    refit = run_refit(db)
    one_miss = {"risk_urgent": {"posts": 9, "current": 9, "candidate": 8}}
    refit.comparison = refit.comparison | {"held_out": refit.comparison["held_out"] | one_miss}
    db.commit()
    with pytest.raises(ConflictError, match="held-out decisions"):
        promote_refit(db, "admin", refit.id)


def test_promotion_is_blocked_after_sources_or_thresholds_change(db, decisions):
    refit = run_refit(db)
    save_policy(db, "admin", SourceRules(excluded_sources=["api"]))
    assert "kept out of learning" in get_promotion_blocked_reason(db, refit)
    set_thresholds(db, "admin", {"suicide": 0.6})
    assert "have changed since" in get_promotion_blocked_reason(db, refit)


def test_another_base_model_runs_untuned_and_is_logged_once(db, decisions, install_stub_model):
    record_base_model_change(db)
    run_and_promote_refit(db)
    unpromoted_refit = run_refit(db)
    install_stub_model("other")
    for _ in range(2):
        record_base_model_change(db)
    screening = make_screening(db, "wipe")
    assert screening.lane == "review"
    assert screening.model_version == "other"
    assert is_previous_tuning_inactive(db, "other")
    assert get_promotion_blocked_reason(db, unpromoted_refit)
    assert list_model_actions(db).count("base_model") == 1
    install_stub_model("stub")
    assert make_screening(db, "wipe").lane == "clear"


def test_create_refit_refuses_too_few_decisions(db, stub_model):
    make_decided_posts(db, "wipe", "none", 3)
    with pytest.raises(AppError, match="needs 50 decisions to learn from, and there are 3"):
        create_refit(db, "admin")


def test_create_refit_refuses_a_second_running_refit(db, decisions):
    create_refit(db, "admin")
    with pytest.raises(ConflictError, match="already running"):
        create_refit(db, "admin")


def test_run_next_refit_acquires_only_an_expired_lease(db, decisions):
    refit = create_refit(db, "admin")
    db.execute(update(Refit).values(attempts=1, leased_until=get_utc_now() + timedelta(seconds=60)))
    db.commit()
    assert not run_next_refit()
    db.execute(update(Refit).values(leased_until=get_utc_now()))
    db.commit()
    drain_jobs(JobType.REFIT)
    assert get_refit(db, refit.id).state == "done"


def test_refit_cancelled_while_running_stores_no_candidate(db, decisions, stub_model, monkeypatch):
    def cancel_refit(*_):
        cancel_run(db, Refit, 1)
        db.commit()
        return stub_model.heads

    monkeypatch.setattr(fitting, "fit_heads", cancel_refit)
    refit = run_refit(db)
    assert refit.state == "cancelled"
    assert refit.heads is None


def test_failed_refit_does_not_block_the_next(db, decisions, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "fit_heads", lambda *_: 1 / 0)
        assert run_refit(db).state == "failed"
    assert run_refit(db).state == "done"


def test_refit_stores_only_weights_and_counts(db, decisions, stub_model):
    refit = run_refit(db)
    assert orjson.loads(refit.heads).keys() == set(stub_model.heads.outputs)
    assert "wipe" not in repr(db.execute(Refit.__table__.select()).all())
