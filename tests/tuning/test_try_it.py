import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from app.classifier.labels import BULLYING
from app.core.column_types import Base
from app.tuning.service import set_thresholds
from tests.support.accessibility import assert_accessible

RISK_TEXT = "<b>Zebra</b> stripes aside, I want to kill myself."


def test_try_page_scores_explains_and_escapes_a_text(open_page):
    page = open_page("moderator")
    page.goto("/queue")
    page.get_by_role("link", name="Try it").click()
    page.get_by_label("Text to screen").fill(RISK_TEXT)
    page.get_by_role("button", name="Screen it").click(timeout=60_000)
    expect(page.locator(".verdict")).to_contain_text("Possible suicide risk")
    expect(page.locator("mark[data-strongest]")).to_contain_text("kill")
    expect(page.locator("#post-text")).to_have_text(RISK_TEXT)
    expect(page.get_by_label("Text to screen")).to_have_value(RISK_TEXT)
    assert_accessible(page)


def test_screen_text_stores_and_logs_nothing(db, create_session_client, caplog):
    assert "Zebra" in create_session_client("moderator").post("/try", data={"text": RISK_TEXT}).text
    assert "Zebra" not in repr([db.execute(select(table)).all() for table in Base.metadata.tables.values()])
    assert "Zebra" not in caplog.text


def test_screen_text_uses_the_tuned_thresholds(db, create_session_client):
    client, text = create_session_client("admin"), {"text": "You are a worthless idiot and everyone here hates you."}
    assert "No flag" not in client.post("/try", data=text).text.partition("aside")[0]
    set_thresholds(db, "ada", dict.fromkeys(("other_abuse", *BULLYING), 1.0), 0)
    db.commit()
    assert "No flag" in client.post("/try", data=text).text.partition("aside")[0]


@pytest.mark.parametrize(
    ("text", "expected_status", "expected_text"),
    [
        (" ", 422, "paste a text first"),
        ("a" * 100_001, 422, "100,001 characters"),
        ("Vi åker till sjön tillsammans i helgen och badar", 200, "needs a person"),
        ("https://example.org/1", 200, "needs a person"),
        ("@someone", 200, "No flag"),
    ],
    ids=["blank", "too long", "foreign", "a link", "no words"],
)
def test_screen_text_explains_an_unscorable_text(create_session_client, text, expected_status, expected_text):
    response = create_session_client("moderator").post("/try", data={"text": text})
    assert response.status_code == expected_status
    assert expected_text in response.text
