import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from app.cli import main
from app.core.jobs import JobType
from app.screenings.active_model import get_active_model
from app.tuning.service import set_thresholds
from app.worker.drain import drain_jobs
from tests.support.accessibility import assert_accessible
from tests.support.queue import get_time_days_ago
from tests.tuning.helpers import make_screened_posts, seed_dismissed_slang

pytestmark = pytest.mark.usefixtures("stub_model")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click(timeout=20_000)


def run_tuning_command(*arguments):
    result = CliRunner().invoke(main, ["tuning", *arguments])
    assert result.exit_code == 0, result.output
    return result.output


def test_sensitivity_page_previews_then_applies_the_value_in_the_field(db, open_page):
    seed_dismissed_slang(db)
    page = open_page("admin")
    page.goto("/admin/sensitivity")
    page.get_by_label("Other abuse").fill("95")
    click_button(page, "Preview")
    expect(page.get_by_text("8 confirmed cases would not have been flagged")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Other abuse").fill("60")
    page.get_by_label("Other abuse").press("Enter")
    expect(page.get_by_text("from 50% to 60%")).to_be_visible()
    assert get_active_model().version == "stub"
    page.get_by_label("Other abuse").fill("55")
    click_button(page, "Apply")
    expect(page.get_by_text("Thresholds saved, as version stub.1")).to_be_visible()
    assert get_active_model().thresholds["other_abuse"] == 0.55


def test_model_page_refits_promotes_rescreens_old_posts_and_rolls_back(db, open_page):
    seed_dismissed_slang(db)
    make_screened_posts(db, "fine", created_at=get_time_days_ago(400))
    page = open_page("admin")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/admin/model")
    click_button(page, "Refit")
    expect(page.get_by_text("is waiting for a worker")).to_be_visible()
    drain_jobs(JobType.REFIT)
    click_button(page, "Promote refit 1")
    click_button(page, "Screen again")
    expect(page.get_by_text("0 of 62")).to_be_visible()
    assert_accessible(page)
    drain_jobs(JobType.RESCREEN)
    expect(page.get_by_text("62 of 62")).to_be_visible(timeout=20_000)
    click_button(page, "Roll back to the shipped heads")
    expect(page.get_by_text("Rolled back to version stub.")).to_be_visible()


def test_sensitivity_page_names_an_invalid_threshold_and_keeps_the_input(create_session_client):
    response = create_session_client("admin").get("/admin/sensitivity?suicide=100&stress=61")
    assert response.status_code == 422
    assert "cannot be turned off" in response.text
    assert 'value="61"' in response.text


@pytest.mark.parametrize(("form", "expected"), [({"seen": 0, "suicide": 100}, 422), ({"seen": 7, "stress": 60}, 409)])
def test_apply_thresholds_refuses_an_invalid_or_stale_form(create_session_client, form, expected):
    assert create_session_client("admin").post("/admin/sensitivity", data=form).status_code == expected


def test_start_rescreen_names_an_invalid_date_and_keeps_the_input(create_session_client):
    form = {"since": "soon", "source": "<b>", "batch": ""}
    response = create_session_client("admin").post("/admin/model/rescreens", data=form)
    assert response.status_code == 422
    assert "must be a date" in response.text
    assert "&lt;b&gt;" in response.text


def test_accept_shipped_ends_the_notice_about_an_earlier_tuning(db, create_session_client, install_stub_model):
    set_thresholds(db, "admin", {"stress": 0.7})
    db.commit()
    install_stub_model("upgraded")
    client = create_session_client("admin")
    assert "made for the earlier model" in client.get("/admin/model").text
    client.post("/admin/sensitivity/accept-shipped")
    assert "made for the earlier model" not in client.get("/admin/model").text
    assert get_active_model().version == "upgraded"


def test_download_training_file_returns_every_decision(db, create_session_client):
    seed_dismissed_slang(db)
    assert len(create_session_client("admin").post("/admin/model/training-file").text.splitlines()) == 51


def test_tuning_commands_refit_promote_rescreen_and_roll_back(db):
    seed_dismissed_slang(db)
    assert "screener tuning promote 1" in run_tuning_command("refit")
    assert "stub.1 is in use" in run_tuning_command("promote", "1")
    assert "again: 61" in run_tuning_command("rescreen")
    assert "stub is in use" in run_tuning_command("rollback")
