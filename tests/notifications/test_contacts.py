import pytest
from playwright.sync_api import expect

from app.core.errors import AppError
from app.notifications.contacts import add_contact, send_notification
from app.notifications.enums import WebhookTopic
from app.notifications.service import add_webhook
from tests.support.accessibility import assert_accessible


@pytest.mark.parametrize("url", ["json://{host}/alerts", "mailto://user:password@example.org?smtp=127.0.0.1"])
def test_add_contact_rejects_a_private_address(db, receiver, url):
    with pytest.raises(AppError, match="private address"):
        add_contact(db, "admin", "Desk", url.format(host=receiver.host), second=False)


def test_send_notification_checks_the_address_again(db, receiver, override_settings):
    override_settings(allow_private_webhooks=True)
    contact = add_contact(db, "admin", "Desk", f"json://{receiver.host}", second=False)
    override_settings(allow_private_webhooks=False)
    assert not send_notification(contact, "Title", "Body")
    assert receiver.requests == []


@pytest.mark.parametrize(
    "prefix", ["discord.com/api", "canary.discord.com/api", "ptb.discordapp.com/api", "discord.com/api/v10"]
)
def test_add_contact_accepts_every_discord_url_form(db, prefix):
    path = f"webhooks/123456789012345678/{'a' * 68}"
    contact = add_contact(db, "admin", "Desk", f"https://{prefix}/{path}", second=False)
    assert contact.url == f"https://discord.com/api/{path}"


def test_admin_adds_and_tests_a_contact(create_session_client, receiver, override_settings):
    override_settings(allow_private_webhooks=True)
    client = create_session_client("admin")
    assert client.post("/admin/alerts/contacts", data={"name": "Desk", "url": "nonsense"}).status_code == 422
    page = client.post("/admin/alerts/contacts", data={"name": "Desk", "url": f"json://user:hunter2@{receiver.host}"})
    assert "Desk" in page.text
    assert "hunter2" not in page.text
    assert "Test sent." in client.post("/admin/alerts/contacts/1/test").text
    receiver.status = 500
    assert "was not accepted" in client.post("/admin/alerts/contacts/1/test").text


def test_admin_saves_alert_timing(create_session_client):
    form = {"repeat_minutes": 9, "second_contact_minutes": 20}
    assert 'value="9"' in create_session_client("admin").post("/admin/alerts", data=form).text


def test_notification_pages_are_accessible(open_page, db, receiver, override_settings):
    override_settings(allow_private_webhooks=True)
    add_contact(db, "admin", "On call", f"json://{receiver.host}/first", second=False)
    webhook = add_webhook(db, "admin", f"http://{receiver.host}/hook", list(WebhookTopic), with_text=False)
    db.commit()
    page = open_page("admin")
    page.goto(f"/admin/webhooks/{webhook.id}")
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("Test delivered:")).to_be_visible()
    for path in ("/admin/alerts", "/admin/webhooks", f"/admin/webhooks/{webhook.id}"):
        assert page.goto(path).ok
        assert_accessible(page)
