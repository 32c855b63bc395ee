import random

import pytest
from pydantic import ValidationError
from sqlalchemy import delete, select

from app.notifications.enums import WebhookTopic
from app.notifications.models import Delivery, Webhook
from app.policy.service import save_policy
from app.review.cases.queries import find_case
from app.review.cases.serialization import serialize_case
from app.review.decisions.service import record_decision
from app.review.policy import ClearedPostSampling
from app.review.queries import select_batch_deletion_exempt_post_ids
from app.search.models import SEARCH_INDEX
from testkit.posts import make_post
from tests.review.cases.factories import make_case_as, screen_as
from tests.support.cases import make_case
from tests.support.queue import DISMISS, get_time_days_ago, list_case_ids


@pytest.fixture
def list_deliveries(db):
    """Add a webhook for every topic, and return a function that lists its deliveries."""
    db.add(Webhook(url="https://forum.example/hook", secret="s", topics=list(WebhookTopic), with_text=False))
    return lambda: db.scalars(select(Delivery).order_by(Delivery.id)).all()


def test_rescreen_of_an_old_post_opens_a_backlog_case(db, advance_clock):
    post_id = make_case_as(db, "clear")
    advance_clock(days=8)
    assert [case.live for case in screen_as(db, post_id, "stated")] == [False]


def test_rescreen_is_detected_without_the_search_index(db, advance_clock):
    post_id = make_case_as(db, "clear")
    db.execute(delete(SEARCH_INDEX))
    advance_clock(days=8)
    assert [case.live for case in screen_as(db, post_id, "stated")] == [False]


def test_report_opens_a_live_case_for_an_old_cleared_post(db, advance_clock):
    post_id = make_case(db, "Nice soup", "clear", id="7", created_at=get_time_days_ago(30))
    advance_clock(days=8)
    assert make_post(db, "Nice soup", id="7", reported=True) == post_id
    (case,) = screen_as(db, post_id, "clear")
    assert (case.lane, case.flag, case.reason, case.live) == ("review", None, "reported", True)


def test_rescreen_does_not_reopen_a_dismissed_case(db, moderator):
    case_id = make_case_as(db, "stated")
    record_decision(db, moderator, case_id, DISMISS)
    assert screen_as(db, case_id, "stated", has_new_reports=True) == []


def test_edit_of_a_dismissed_post_opens_a_new_case(db, moderator):
    original_id = make_case(db, "first words", id="7")
    record_decision(db, moderator, original_id, DISMISS)
    edit_id = make_case(db, "other words", id="7")
    assert list_case_ids(db, moderator) == [edit_id]
    assert serialize_case(db, edit_id)["edits"] == original_id


def test_harmless_edit_keeps_the_original_case_open(db, moderator):
    original_id = make_case(db, "first words", id="7")
    make_case(db, "all fine now", "clear", id="7")
    assert list_case_ids(db, moderator, lane="urgent") == [original_id]


def test_watch_terms_match_whole_words_ignoring_case_and_accents(db):
    save_policy(db, "ada", ClearedPostSampling(watch_terms=["pro ana", "Café", "💊"]))
    texts = ["Join our PRO-ANA group", "at the cafe!", "so many💊💊", "a pro analyst", "cafeteria"]
    cases = [find_case(db, make_case_as(db, "clear", text)) for text in texts]
    assert [case and case.watch_term for case in cases] == ["pro ana", "Café", "💊", None, None]


def test_watch_term_without_words_is_rejected():
    with pytest.raises(ValidationError, match="no post could match"):
        ClearedPostSampling(watch_terms=["?!"])


def test_sampling_ignores_rescreens(db, moderator):
    post_id = make_case_as(db, "clear")
    save_policy(db, "ada", ClearedPostSampling(sample_percent=100))
    screen_as(db, post_id, "clear")
    assert list_case_ids(db, moderator) == []


def test_sampling_opens_cases_at_the_configured_rate(db, moderator):
    save_policy(db, "ada", ClearedPostSampling(sample_percent=25))
    random.seed(1)
    for _ in range(40):
        make_case_as(db, "clear")
    sampled_ids = list_case_ids(db, moderator, reason="sample")
    assert 5 <= len(sampled_ids) <= 15
    assert find_case(db, sampled_ids[0]).sample_share == 0.25


def test_urgent_event_is_enqueued_only_for_live_urgent_cases(db, list_deliveries):
    make_case_as(db, "stated", created_at=get_time_days_ago(8))
    make_case_as(db, "possible")
    urgent_id = make_case_as(db, "stated")
    assert [(delivery.topic, delivery.post_id) for delivery in list_deliveries()] == [("case.urgent", urgent_id)]


def test_urgent_event_names_threats_and_an_upgrade_to_imminent(db, list_deliveries):
    case_id = make_case_as(db, "threat", other_flags=["suicide"])
    screen_as(db, case_id, "imminent")
    fields = [[delivery.data[name] for name in ("flag", "other_flags", "imminent")] for delivery in list_deliveries()]
    assert fields == [["threat", ["suicide"], False], ["suicide", ["threat"], True]]


def test_decision_event_has_ids_but_no_text_or_author(db, moderator, list_deliveries):
    case_id = make_case(db, "private words", "review", id="7", source="forum", author="pat")
    record_decision(db, moderator, case_id, DISMISS)
    (delivery,) = list_deliveries()
    assert delivery.data.items() >= {"source": "forum", "id": "7", "flag": "anxiety", "action": "dismiss"}.items()
    assert delivery.text is None
    assert "pat" not in delivery.data.values()


def test_batch_deletion_exempts_possible_risks(db):
    make_case_as(db, "anxiety")
    case_id = make_case_as(db, "possible")
    assert db.scalars(select_batch_deletion_exempt_post_ids()).all() == [case_id]
