import pytest

from app.core.errors import AppError
from app.policy.service import save_policy
from app.posts.models import Post
from app.review.case_page.context import get_original_url
from app.review.case_page.view import build_case_view
from app.review.cases.notes import add_note
from app.review.claims.service import claim_case
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.policy import SupportResources
from app.screenings.queries import get_current_screening
from testkit.posts import make_post
from tests.support.cases import make_case
from tests.support.queue import DISMISS, get_time_days_ago


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://forum.example/t/1?a=b#c", "https://forum.example/t/1?a=b#c"),
        ("HTTP://forum.example", "http://forum.example"),
        *((url, None) for url in ("javascript:alert(1)", "data:text/html,x", "//forum.example", "http://[", "", None)),
    ],
)
def test_get_original_url_accepts_only_http(url, expected):
    assert get_original_url(Post(url=url)) == expected


def test_thread_is_ordered_by_posting_time(db, moderator):
    ids_by_age = {
        days: make_case(db, lane="clear", thread="t", created_at=get_time_days_ago(days))
        for days in (1, 9, 5, 2, 8, 7, 6)
    }
    make_case(db, lane="clear", thread="t", source="elsewhere", created_at=get_time_days_ago(4))
    context = build_case_view(db, moderator, ids_by_age[5]).context
    assert [item.id for item in context.preceding_posts] == [ids_by_age[8], ids_by_age[7], ids_by_age[6]]
    assert [item.id for item in context.following_posts] == [ids_by_age[2], ids_by_age[1]]


def test_earlier_flags_include_decisions_and_exclude_other_sources(db, moderator):
    earlier_id = make_case(db, author="pat")
    record_decision(db, moderator, earlier_id, DISMISS)
    make_case(db, lane="clear", author="pat")
    make_case(db, author="pat", source="elsewhere")
    context = build_case_view(db, moderator, make_case(db, author="pat")).context
    assert [(item.id, item.decision.action) for item in context.earlier_flags] == [(earlier_id, "dismiss")]


def test_earlier_flags_follow_author_id_not_name(db, moderator):
    make_case(db, author="Alex", author_id="1")
    renamed_id = make_case(db, author="Alexandra", author_id="2")
    context = build_case_view(db, moderator, make_case(db, author="Alex", author_id="2")).context
    assert [item.id for item in context.earlier_flags] == [renamed_id]


@pytest.mark.parametrize("author", [None, "N/A", "\\N"])
def test_placeholder_author_has_no_earlier_flags(db, moderator, author):
    make_case(db, author=author)
    assert build_case_view(db, moderator, make_case(db, author=author)).context.earlier_flag_count == 0


def test_earlier_flag_count_includes_unlisted_cases(db, moderator):
    case_ids = [make_case(db, author="pat") for _ in range(8)]
    context = build_case_view(db, moderator, case_ids[-1]).context
    assert [item.id for item in context.earlier_flags] == case_ids[6:1:-1]
    assert context.earlier_flag_count == 7


def test_context_links_versions_of_edited_post(db, moderator):
    original_id, edit_id = (make_case(db, text, author="pat", id="7") for text in ("first words", "other words"))
    assert build_case_view(db, moderator, edit_id).context.previous_version.id == original_id
    assert build_case_view(db, moderator, original_id).context.next_version.id == edit_id


def test_weak_suicide_signal_shows_team_protocol(db, moderator):
    case_id = make_case(db, lane="review")
    assert build_case_view(db, moderator, case_id).protocols == []
    get_current_screening(db, case_id).risk = 0.3
    save_policy(db, "ada", SupportResources(protocol="Ring the duty lead."))
    view = build_case_view(db, moderator, case_id)
    assert view.weak_signals == {"suicide": 0.3}
    assert [protocol.steps for protocol in view.protocols] == ["Ring the duty lead."]


def test_weak_signals_omit_signals_that_model_lacks(db, moderator):
    case_id = make_case(db, lane="review")
    screening = get_current_screening(db, case_id)
    screening.threat = screening.victim_report = screening.eating_disorder = screening.imminent = None
    screening.abuse = 0.2
    assert build_case_view(db, moderator, case_id).weak_signals == {"other_abuse": 0.2}


def test_recategorizing_as_threat_removes_message(db, moderator):
    case_id = make_case(db)
    assert "988" in build_case_view(db, moderator, case_id).protocols[0].message
    record_decision(db, moderator, case_id, DecisionInput("recategorize", "threat"))
    protocols = build_case_view(db, moderator, case_id).protocols
    assert [(protocol.flag, protocol.message) for protocol in protocols] == [("threat", None), ("suicide", None)]


def test_blocked_reason_names_claim_holder(db, moderator, other_moderator):
    case_id = make_case(db)
    claim_case(db, other_moderator, case_id)
    assert build_case_view(db, other_moderator, case_id).blocked_reason is None
    assert build_case_view(db, moderator, case_id).blocked_reason == "kim is reviewing this case."


def test_unscreened_post_cannot_be_decided(db, moderator):
    view = build_case_view(db, moderator, make_post(db))
    assert view.status == "received"
    assert view.blocked_reason == "This post is not in review."


def test_history_of_cleared_post_includes_notes(db, moderator):
    post_id = make_case(db, lane="clear")
    add_note(db, moderator, post_id, "=Check again")
    assert [entry.note for entry in build_case_view(db, moderator, post_id).history] == ["=Check again"]


@pytest.mark.parametrize(("note", "message"), [(" ", "empty"), ("x" * 10_001, "at most 10,000")], ids=["blank", "long"])
def test_add_note_rejects_invalid_length(db, moderator, note, message):
    with pytest.raises(AppError, match=message):
        add_note(db, moderator, make_case(db), note)
