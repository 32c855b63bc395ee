"""From an upload to an exported decision, in Chromium, with the real server, worker and model."""

import csv
import re

from playwright.sync_api import expect

from testkit.processes import run_cli, run_server

PASSWORD = "a long enough password"
POSTS = """id,author,text
1,member-01,Finally cleared the allotment. Does anyone want tomato seedlings?
2,member-02,"🌧️ I can't do this any more, I want to kill myself tonight"
"""


def test_uploaded_post_is_reviewed_and_exported(database, chromium, tmp_path):
    assert run_cli("user", "add", "lead", "--role", "admin", "--password-stdin", input=PASSWORD).returncode == 0
    with run_server(log := tmp_path / "log", "serve") as server, chromium.new_context(base_url=server.url) as browser:
        page = browser.new_page()
        page.goto("/batches")
        page.locator("[name=name]").fill("lead")
        page.locator("[name=password]").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()

        page.get_by_role("link", name="Batches").click()
        page.set_input_files("[type=file]", {"name": "forum.csv", "mimeType": "text/csv", "buffer": POSTS.encode()})
        page.get_by_role("button", name="Upload and preview").click()
        page.get_by_role("button", name="Start screening").click()
        expect(page.get_by_text("Done", exact=True)).to_be_visible(timeout=90_000)

        page.get_by_role("link", name="Review its cases").click()
        page.get_by_role("link", name="Review these").click()
        expect(page.get_by_text("This is not a clinical diagnosis.")).to_be_visible()
        expect(page.locator("mark").filter(has_text=re.compile("kill|myself")).first).to_be_visible(timeout=90_000)
        expect(page.get_by_text("Built-in summary")).to_be_visible()
        page.get_by_role("textbox", name="Note").fill("Wrote to them")
        page.get_by_role("button", name="Confirm").click()
        expect(page.get_by_role("button", name="Dismiss")).to_have_count(0)

        page.get_by_role("link", name="Log", exact=True).click()
        page.get_by_role("checkbox", name="Export with post text").check()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export CSV").click()
        rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    (decision,) = [row for row in rows if row["event"] == "decision"]
    assert (decision["action"], decision["moderator"], decision["note"]) == ("confirm", "lead", "Wrote to them")
    assert run_cli("audit", "verify").returncode == 0
    assert "myself" not in log.read_text()
