import pytest
from playwright.sync_api import expect
from sqlalchemy import func, select

from app.core.jobs import JobType
from app.posts.models import Post
from app.worker.drain import drain_jobs
from tests.support.accessibility import assert_accessible
from tests.support.databases import sqlite_only

AMBIGUOUS_CSV = b"text,summary,date\n<b>See you</b> at the fair,Invitation,03/04/2026\nI want to die,Worry,teatime\n"
PLAIN_CSV = b"text,kind\nThe soup needs ten more minutes,a\nI want to kill myself tonight,b\n"


@pytest.fixture
def client(create_session_client):
    return create_session_client("admin")


def upload_in_browser(page, data):
    page.set_input_files("[type=file]", {"name": "posts.csv", "mimeType": "text/csv", "buffer": data})
    page.get_by_role("button", name="Upload and preview").click()


def upload_draft(client, name="posts.csv", data=PLAIN_CSV):
    return client.post("/batches", files={"file": (name, data)})


@sqlite_only
def test_admin_answers_question_changes_column_and_follows_progress(open_page, db):
    page = open_page("admin")
    page.goto("/batches")
    upload_in_browser(page, b"")
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("The file is empty.")
    upload_in_browser(page, AMBIGUOUS_CSV)
    page.locator("[name=day_first]").first.check()
    assert_accessible(page)
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("<b>See you</b> at the fair")).to_be_visible()
    page.select_option("#title_column", "summary")
    expect(page.locator("td.excerpt").first).to_contain_text("Invitation")
    assert_accessible(page)
    page.get_by_role("button", name="Start screening").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    drain_jobs(JobType.READ_BATCH, JobType.SCORE_BATCH)
    expect(page.get_by_text("Done", exact=True)).to_be_visible()
    assert_accessible(page)
    assert db.scalar(select(Post.text).order_by(Post.id)).startswith("Invitation")
    page.goto("/batches")
    assert_accessible(page)


@sqlite_only
@pytest.mark.parametrize("click_delay_ms", [0, 1000])
def test_start_uses_options_that_were_just_entered(open_page, db, click_delay_ms):
    page = open_page("admin")
    page.goto("/batches")
    upload_in_browser(page, PLAIN_CSV)
    page.select_option("#thread_column", "kind")
    page.fill("#source", "forum")
    page.get_by_role("button", name="Start screening").click(delay=click_delay_ms)
    expect(page.get_by_role("progressbar")).to_be_visible()
    drain_jobs(JobType.READ_BATCH)
    assert db.execute(select(Post.source, Post.thread).order_by(Post.id)).first() == ("forum", "a")


@sqlite_only
def test_delete_shows_removed_and_kept_counts(open_page, db):
    page = open_page("admin")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/batches")
    upload_in_browser(page, PLAIN_CSV)
    page.get_by_role("button", name="Start screening").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    drain_jobs(JobType.READ_BATCH, JobType.SCORE_BATCH)
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("The deletion is in progress.")).to_be_visible()
    drain_jobs(JobType.CLEAR_BATCH)
    expect(page.get_by_text("The batch is deleted.")).to_be_visible()
    expect(page.locator("main dd")).to_have_text(["1", "1"])
    assert_accessible(page)


@pytest.mark.parametrize(
    ("second_name", "expected_option"),
    [("posts.csv", '<option value="kind" selected>'), ("posts (1).csv", 'value="posts.csv"')],
)
def test_second_upload_reuses_options(client, second_name, expected_option):
    client.post(f"{upload_draft(client).url.path}/start", data={"id_column": "kind"})
    preview_html = upload_draft(client, second_name).text
    assert "This file was uploaded before" in preview_html
    assert "count as duplicates" in preview_html
    assert expected_option in preview_html


def test_second_upload_warns_if_options_differ(client):
    client.post(f"{upload_draft(client).url.path}/start", data={"id_column": "kind"})
    assert "may be stored again" in client.post(f"{upload_draft(client).url.path}/options", data={}).text


def test_upload_with_same_name_and_other_columns_uses_default_options(client):
    client.post(f"{upload_draft(client).url.path}/start", data={"id_column": "kind"})
    assert "Start screening" in upload_draft(client, data=b"text\nGood morning to you all\n").text


def test_start_with_unanswered_question_keeps_draft(client, db):
    response = client.post(f"{upload_draft(client, data=AMBIGUOUS_CSV).url.path}/start")
    drain_jobs(JobType.READ_BATCH)
    assert 'name="day_first"' in response.text
    assert db.scalar(select(func.count(Post.id))) == 0
