from app.core.heartbeats import record_heartbeat
from app.explainer.narrative import SAMPLE_POST
from tests.explainer.mock_llm import VALID_NARRATIVE, MockResponse, build_completion
from tests.support.accessibility import assert_accessible
from tests.support.databases import sqlite_only

PAGE_URL = "/admin/explanations"


def test_page_reports_missing_endpoint_and_worker(create_session_client):
    page = create_session_client("admin").get(PAGE_URL).text
    assert "No post is sent to a language model" in page
    assert "No worker is running" in page


def test_page_and_endpoint_test_require_admin(create_session_client, llm):
    moderator = create_session_client("moderator")
    assert moderator.get(PAGE_URL).status_code == 403
    assert moderator.post(PAGE_URL).status_code == 403
    assert llm.requests == []


def test_page_hides_secrets_and_escapes_narrative(create_session_client, llm, override_settings):
    override_settings(llm_base_url=llm.url.replace("//", "//user:hunter2@") + "?key=hunter2", llm_api_key="hunter2")
    llm.response = build_completion("<script>alert(1)</script> drove the flag.")
    page = create_session_client("admin").post(PAGE_URL).text
    assert "&lt;script&gt;alert(1)" in page
    assert "hunter2" not in page


@sqlite_only
def test_endpoint_test_shows_failure_and_recovery(open_page, db, llm):
    record_heartbeat(db, "abc123")
    db.commit()
    page = open_page("admin")
    page.goto(PAGE_URL)
    llm.response = MockResponse(status=401)
    page.get_by_role("button", name="Test the endpoint").click()
    assert "SCREENER_LLM_API_KEY" in page.locator("main [role=alert]").inner_text()
    assert page.locator("main .badge").inner_text() == "Failing"
    assert_accessible(page)

    llm.response = build_completion(VALID_NARRATIVE)
    page.get_by_role("button", name="Test the endpoint").click()
    assert VALID_NARRATIVE in page.locator("main [role=status]").inner_text()
    assert page.locator("main .badge").inner_text() == "Answering"
    assert llm.get_last_payload()["post"] == SAMPLE_POST
    assert_accessible(page)
