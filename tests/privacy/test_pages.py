import json

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from app.posts.models import Post
from tests.support.accessibility import assert_accessible
from tests.support.cases import make_case


def test_retention_prompt_redirects_only_locally_and_appears_once(create_session_client):
    client = create_session_client("admin")
    form = {"cleared_days": "", "decided_days": "", "next": "//elsewhere.example"}
    assert client.post("/admin/privacy/retention", data=form, follow_redirects=False).headers["Location"] == "/"
    assert client.get("/admin/privacy/first?next=/log", follow_redirects=False).headers["Location"] == "/log"


def test_admin_sets_retention_exports_and_erases_in_browser(db, open_page):
    make_case(db, source="forum", author="Émile <b>")
    other_post_id = make_case(db, source="forum", author="robin", lane="clear")
    db.commit()
    page = open_page("admin")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/admin/privacy/first?next=/admin/privacy")
    expect(page.get_by_label("Keep cleared posts")).to_have_value("30")
    assert_accessible(page)
    page.get_by_role("button", name="Save and continue").click()
    expect(page.get_by_text("Retention saved.")).to_be_visible()
    assert_accessible(page)

    page.get_by_label("Author's name").fill("@émile <b>")
    page.get_by_role("button", name="Find author").click()
    expect(page.get_by_role("rowheader")).to_have_text("Émile <b>")
    assert_accessible(page)
    page.get_by_role("button", name="Export or erase").click()
    expect(page.get_by_text("Someone may be at risk")).to_be_visible()
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export as JSON").click()
    assert json.loads(download.value.path().read_bytes())["names"] == ["Émile <b>"]
    page.get_by_role("button", name="Erase everything").click()
    expect(page.get_by_text("Erased 1 post.")).to_be_visible()

    page.get_by_label("Author's name").fill("Émile <b>")
    page.get_by_role("button", name="Find author").click()
    page.get_by_text("Keep this author's earlier posts").click()
    page.get_by_label("Source").fill("chat")
    assert_accessible(page)
    page.get_by_role("button", name="Erase this author").click()
    expect(page.get_by_text("Erased 0 posts.")).to_be_visible()

    page.get_by_label("Case number").fill(str(other_post_id))
    page.get_by_role("button", name="Find post").click()
    expect(page.get_by_text("robin")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Erase this post").click()
    expect(page.get_by_text("Erased 1 post.")).to_be_visible()
    assert db.scalars(select(Post)).all() == []


@pytest.mark.parametrize("path", ["authors", "author", "retention"])
def test_get_of_posted_page_redirects_to_index(create_session_client, path):
    response = create_session_client("admin").get(f"/admin/privacy/{path}", follow_redirects=False)
    assert response.headers["Location"] == "/admin/privacy"
