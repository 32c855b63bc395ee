import re

from playwright.sync_api import expect
from sqlalchemy import text

from app.audit import queries
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from tests.support.accessibility import assert_accessible
from tests.support.audit import get_audit_entries, make_decided_case


def test_log_page_paginates_both_ways_and_keeps_filters(db, create_session_client, monkeypatch):
    monkeypatch.setattr(queries, "LOG_PAGE_SIZE", 2)
    for actor_name in ("sam", "kim") * 5:
        record_event(db, AuditEvent.SIGN_IN, actor_name)
    db.commit()
    auditor = create_session_client("auditor")

    def visit_page(url):
        html = auditor.get(url.replace("&amp;", "&")).text
        links = {title: href for href, title in re.findall(r'href="([^"]+)">(Older|Newer)<', html)}
        return [int(number) for number in re.findall(r'href="/log/(\d+)"', html)], links

    numbers, links = visit_page("/log?moderator=sam&from=2020-01-01&until=2999-01-01&batch=&event=")
    assert (numbers, list(links)) == ([9, 7], ["Older"])
    numbers, links = visit_page(links["Older"])
    assert numbers == [5, 3]
    assert visit_page(links["Newer"])[0] == [9, 7]
    numbers, links = visit_page(links["Older"])
    assert (numbers, list(links)) == ([1], ["Newer"])


def test_entry_page_shows_post_and_note_only_on_a_logged_request(db, create_session_client):
    make_decided_case(db, text="<b>marmalade</b> no more", author="wren_k", note="<i>rang</i>")
    auditor = create_session_client("auditor")
    url = f"/log/{get_audit_entries(db, 'decision')[0]['entry']}"
    for html in (auditor.get(url).text, auditor.get("/log").text):
        assert not re.search("marmalade|wren_k|rang&lt;", html)
    html = auditor.post(url).text
    assert "&lt;b&gt;marmalade" in html
    assert "&lt;i&gt;rang" in html
    assert [row["action"] for row in get_audit_entries(db, "export")] == ["entry"]
    assert auditor.get("/log/999").status_code == 404


def test_entry_page_renders_arbitrary_details(db, create_session_client):
    odd = {"changes": {"days": {"from": None, "to": [1, "a"]}}, "label": ["x"], "seconds_x": "soon", "on": True}
    for event in AuditEvent:
        record_event(
            db, event, "sam", action="did", flag="unknown", details=odd, erasable={"risk": 0.5, "other": {"a": 1}}
        )
    auditor = create_session_client("auditor")
    assert {auditor.post(f"/log/{row['entry']}").status_code for row in get_audit_entries(db)} == {200}
    assert auditor.get("/log").status_code == auditor.get("/log/report").status_code == 200


def test_log_page_lists_the_other_entries_beside_a_damaged_one(db, create_session_client):
    make_decided_case(db)
    make_decided_case(db, actor_name="kim", note="intact")
    db.execute(text("UPDATE log_values SET scores = '{broken' WHERE note IS NULL"))
    db.commit()
    response = create_session_client("auditor").get("/log")
    assert response.status_code == 200
    assert response.text.count(">Damaged<") == 1
    assert "With a note" in response.text


def test_log_page_names_an_unknown_filter_value(create_session_client):
    assert "has no flag" in create_session_client("auditor").get("/log?flag=suicidal").text


def test_auditor_pages_filter_export_verify_and_report(db, open_page):
    make_decided_case(db, note="Rang her sister")
    make_decided_case(db, actor_name="kim", action="dismiss")
    page = open_page("auditor")
    page.goto("/log")
    with page.expect_download() as download:
        page.get_by_role("button", name="Export JSONL").click()
    page.get_by_role("combobox", name="Account").select_option("sam")
    with page.expect_download() as filtered_download:
        page.get_by_role("button", name="Export CSV").click()
    assert "kim" not in filtered_download.value.path().read_text("utf-8-sig")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert_accessible(page)

    page.locator("tbody th a").click()
    page.get_by_role("button", name="Show them").click()
    expect(page.get_by_text("I can't see a way through").first).to_be_visible()
    assert_accessible(page)

    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("row", name="Suicide risk").first).to_contain_text("1 (50%)")
    assert_accessible(page)

    page.get_by_role("link", name="Verify").click()
    page.get_by_label("An earlier export").set_input_files(download.value.path())
    page.get_by_role("button", name="Verify").click()
    expect(page.locator("#finding")).to_contain_text("still holds every entry of your export")
    assert_accessible(page)

    db.execute(text("""UPDATE log_values SET note = '"Nothing to do"' WHERE note IS NOT NULL"""))
    db.commit()
    page.reload()
    page.get_by_role("button", name="Verify").click()
    expect(page.locator("#finding")).to_contain_text("was changed: its note")
