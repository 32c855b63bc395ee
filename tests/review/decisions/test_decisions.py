import pytest

from app.classifier.labels import FLAGS
from app.core.errors import AppError, ConflictError
from app.policy.service import save_policy
from app.review.cases.history import list_case_history
from app.review.claims.service import claim_next_case
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import DuplicateDecisionError, record_decision
from app.review.policy import RequiredNoteSettings
from app.review.queue.counts import get_case_totals
from app.screenings.queries import get_current_screening
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, DISMISS, run_concurrently


@pytest.mark.parametrize(
    ("flag", "action", "label", "expected"),
    [
        ("stress", "confirm", None, ("confirm", "stress")),
        (None, "confirm", "suicide", ("confirm", "suicide")),
        ("stress", "dismiss", "anxiety", ("dismiss", "none")),
        ("stress", "recategorize", "other_abuse", ("recategorize", "other_abuse")),
        ("stress", "recategorize", "stress", ("confirm", "stress")),
        ("stress", "recategorize", "none", ("dismiss", "none")),
    ],
)
def test_resolve_action_is_consistent_with_label(flag, action, label, expected):
    assert DecisionInput(action, label).resolve_action(flag) == expected


@pytest.mark.parametrize(
    ("flag", "action", "label", "message"),
    [
        (None, "confirm", None, "no flag to confirm"),
        (None, "confirm", "none", "must be one of"),
        ("stress", "confirm", "anxiety", "re-categorize it"),
        ("stress", "recategorize", None, "Choose a label"),
        ("stress", "recategorize", "spam", "must be one of"),
    ],
)
def test_resolve_action_rejects_missing_or_invalid_label(flag, action, label, message):
    with pytest.raises(AppError, match=message):
        DecisionInput(action, label).resolve_action(flag)


def test_record_decision_accepts_every_flag(db, moderator):
    decisions = [record_decision(db, moderator, make_case(db), DecisionInput("recategorize", flag)) for flag in FLAGS]
    assert tuple(decision.label for decision in decisions) == FLAGS


def test_record_decision_logs_displayed_evidence(db, moderator, advance_clock):
    case_id = make_case(db, "🙂 no way out", confidence=0.8)
    screening = get_current_screening(db, case_id)
    screening.highlights, screening.narrative = [{"start": 2, "end": 8, "weight": 1.5}], "It speaks of being trapped."
    advance_clock(seconds=100)
    claim_next_case(db, moderator)
    advance_clock(seconds=40)
    record_decision(db, moderator, case_id, DecisionInput("confirm", note=" Wrote to them\0 "))

    [entry] = get_audit_entries(db, "decision")
    expected = {"case": case_id, "action": "confirm", "moderator": "sam", "flag": "suicide"}
    assert entry.items() >= expected.items()
    assert entry["note"] == "Wrote to them\ufffd"
    assert entry["facts"]["model_version"] == "test-model"
    assert 40 <= entry["facts"]["seconds_to_decide"] < 100
    assert entry["facts"]["seconds_waited"] >= 140
    assert entry["scores"]["risk"] == 0.8
    assert entry["quotes"]["highlights"][0]["text"] == "no way"
    assert entry["quotes"]["narrative"] == "It speaks of being trapped."


def test_record_decision_measures_possible_risk_against_its_own_target(db, moderator, advance_clock):
    possible_risk_id, anxiety_id = make_case(db, lane="review", flag="suicide"), make_case(db, lane="review")
    advance_clock(hours=2)
    assert record_decision(db, moderator, possible_risk_id, CONFIRM).was_late
    assert not record_decision(db, moderator, anxiety_id, CONFIRM).was_late


def test_record_decision_rejects_decided_case(db, moderator, other_moderator):
    case_id = make_case(db)
    record_decision(db, moderator, case_id, CONFIRM, round=1)
    with pytest.raises(DuplicateDecisionError):
        record_decision(db, moderator, case_id, DISMISS, round=1)
    with pytest.raises(ConflictError, match="sam has already decided"):
        record_decision(db, other_moderator, case_id, DISMISS, round=1)
    assert +get_case_totals(db).decided == {"confirm": 1}


def test_concurrent_decisions_record_exactly_one(db, moderator, other_moderator):
    case_id = make_case(db)
    db.commit()
    actors = (moderator, moderator, other_moderator, other_moderator)
    results = run_concurrently(
        *(lambda db, actor=actor: record_decision(db, actor, case_id, CONFIRM) for actor in actors)
    )
    assert sum(isinstance(result, ConflictError) for result in results) == 3
    assert len(get_audit_entries(db, "decision")) == 1
    assert len(list_case_history(db, case_id)) == 1
    assert get_case_totals(db).decided.total() == 1


def test_record_decision_rejects_claimed_case_until_claim_expires(db, moderator, other_moderator, advance_clock):
    case_id = make_case(db)
    claim_next_case(db, moderator)
    with pytest.raises(ConflictError, match="sam is reviewing"):
        record_decision(db, other_moderator, case_id, DISMISS)
    advance_clock(minutes=6)
    assert record_decision(db, other_moderator, case_id, DISMISS).seconds is None


def test_record_decision_enforces_required_note(db, moderator):
    save_policy(db, "ada", RequiredNoteSettings(actions=["dismiss"]))
    first_id, second_id = make_case(db), make_case(db)
    for decision_input in (DecisionInput("dismiss", note="  "), DecisionInput("recategorize", "none")):
        with pytest.raises(AppError, match="requires a note"):
            record_decision(db, moderator, first_id, decision_input)
    assert record_decision(db, moderator, first_id, DecisionInput("dismiss", note="A lyric")).note == "A lyric"
    assert record_decision(db, moderator, second_id, CONFIRM).note is None
