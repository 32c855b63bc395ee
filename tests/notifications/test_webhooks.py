import pytest
import standardwebhooks
from sqlalchemy import select

from app.core.errors import AppError
from app.notifications.enums import WebhookTopic
from app.notifications.models import Delivery
from app.notifications.outbox import enqueue_webhook_events
from app.notifications.schemas import WebhookEvent
from app.notifications.service import add_webhook, replay_deliveries, update_webhook
from app.notifications.tasks import RETRY_DELAYS, delete_old_deliveries, deliver_due_webhooks
from app.notifications.url_validation import is_public_address
from testkit.posts import make_post

TEXT = "Everything feels too heavy lately."


@pytest.fixture
def webhook(db, receiver, override_settings):
    override_settings(allow_private_webhooks=True, public_url="https://screener.example.org")
    added_webhook = add_webhook(db, "admin", f"http://{receiver.host}/hook", list(WebhookTopic), with_text=False)
    db.commit()
    return added_webhook


def enqueue_event(db, topic=WebhookTopic.URGENT):
    case_id = make_post(db, TEXT)
    enqueue_webhook_events(db, topic, [WebhookEvent(case_id, {"flag": "suicide"}, TEXT)])
    db.commit()
    return case_id


def list_delivery_states(db):
    return db.scalars(select(Delivery.state).order_by(Delivery.id)).all()


def test_event_is_delivered_once_signed_and_without_text(db, webhook, receiver):
    case_id = enqueue_event(db)
    assert deliver_due_webhooks()
    assert not deliver_due_webhooks()
    (request,) = receiver.requests
    payload = standardwebhooks.Webhook(webhook.secret).verify(request.body, request.headers)
    assert payload["type"] == "case.urgent"
    assert payload["data"] == {
        "case": case_id,
        "flag": "suicide",
        "link": f"https://screener.example.org/cases/{case_id}",
    }


def test_rolled_back_event_is_not_delivered(db, webhook):
    enqueue_webhook_events(db, WebhookTopic.URGENT, [WebhookEvent(make_post(db), {})])
    db.rollback()
    assert not deliver_due_webhooks()


def test_unsubscribed_topic_is_not_enqueued(db, webhook):
    update_webhook(db, "admin", webhook.id, [WebhookTopic.DECISION], with_text=False)
    enqueue_event(db, WebhookTopic.URGENT)
    assert list_delivery_states(db) == []


def test_text_is_sent_only_while_with_text_is_set(db, webhook, receiver):
    update_webhook(db, "admin", webhook.id, list(WebhookTopic), with_text=True)
    enqueue_event(db)
    deliver_due_webhooks()
    enqueue_event(db)
    update_webhook(db, "admin", webhook.id, list(WebhookTopic), with_text=False)
    db.commit()
    deliver_due_webhooks()
    assert [TEXT.encode() in request.body for request in receiver.requests] == [True, False]


def test_failed_delivery_is_retried_then_replayed_with_the_same_id(db, webhook, receiver, advance_clock):
    receiver.status = 500
    enqueue_event(db)
    for delay in RETRY_DELAYS:
        assert deliver_due_webhooks()
        assert not deliver_due_webhooks()
        advance_clock(seconds=delay.total_seconds())
    deliver_due_webhooks()
    assert list_delivery_states(db) == ["failed"]
    receiver.status = 204
    assert replay_deliveries(db, "admin", webhook.id, None) == 1
    db.commit()
    deliver_due_webhooks()
    assert list_delivery_states(db) == ["delivered"]
    assert len(receiver.requests) == len(RETRY_DELAYS) + 2
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    advance_clock(days=31)
    delete_old_deliveries()
    assert list_delivery_states(db) == []


def test_redirect_is_not_followed(db, webhook, receiver):
    receiver.status = 307
    enqueue_event(db)
    deliver_due_webhooks()
    assert [request.path for request in receiver.requests] == ["/hook"]
    assert list_delivery_states(db) == ["pending"]


def test_timeout_pauses_the_webhook(db, webhook, receiver):
    receiver.response_enabled.clear()
    enqueue_event(db)
    enqueue_event(db)
    deliver_due_webhooks(timeout_seconds=0.2)
    assert not deliver_due_webhooks()
    assert db.scalars(select(Delivery.result).order_by(Delivery.id)).all() == ["The request timed out.", None]


def test_private_address_is_rejected_on_add_and_on_delivery(db, webhook, receiver, override_settings):
    override_settings(allow_private_webhooks=False)
    with pytest.raises(AppError, match="private address"):
        add_webhook(db, "admin", webhook.url, list(WebhookTopic), with_text=False)
    enqueue_event(db)
    deliver_due_webhooks()
    assert receiver.requests == []


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.0.0.1", "169.254.0.1", "100.64.0.1", "::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1"],
)
def test_is_public_address_rejects_private_ranges(address):
    assert not is_public_address(address)


def test_admin_adds_tests_and_removes_a_webhook(create_session_client, receiver, override_settings):
    override_settings(allow_private_webhooks=True)
    admin_client = create_session_client("admin")
    error_response = admin_client.post("/admin/webhooks", data={"url": "ftp://files", "topics": ["case.urgent"]})
    assert error_response.status_code == 422
    assert 'value="ftp://files"' in error_response.text
    page = admin_client.post("/admin/webhooks", data={"url": f"http://{receiver.host}/hook", "topics": ["case.urgent"]})
    assert "whsec_" in page.text
    assert "Test delivered: 200 OK" in admin_client.post(f"{page.url}/test").text
    assert receiver.host not in admin_client.post(f"{page.url}/remove").text


def test_delivery_scheduled_under_a_fast_clock_is_due_now(db, webhook, receiver, advance_clock):
    receiver.status = 503
    advance_clock(days=1)
    enqueue_event(db)
    enqueue_event(db)
    deliver_due_webhooks()
    advance_clock(days=-1)
    receiver.status = 200
    while deliver_due_webhooks():
        pass
    assert list_delivery_states(db) == ["delivered", "delivered"]
