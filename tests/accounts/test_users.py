from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from app.accounts.enums import LinkPurpose
from app.accounts.links import consume_link
from app.accounts.models import OneTimeLink
from app.accounts.queries import get_user, get_user_by_name, has_admin
from app.accounts.service import create_sign_in_link, deactivate_user, set_user_role
from app.core.db import begin_transaction
from app.core.errors import AppError
from testkit.users import create_user_token, make_user
from tests.accounts.forms import (
    NEW_PASSWORD,
    build_bearer_header,
    extract_csrf_token,
    extract_secret,
    is_signed_in,
    make_user_with_password,
    set_past_timestamp,
    sign_in,
    submit_form,
)
from tests.support.audit import get_audit_entries
from tests.support.cases import make_case

PASSWORD_FIELDS = {"password": NEW_PASSWORD, "again": NEW_PASSWORD}


@pytest.fixture
def admin(create_session_client):
    return create_session_client("admin", "ada")


def post_invitation(admin, name="kim", role="auditor"):
    return admin.post("/admin/people", data={"name": name, "role": role})


def post_user_action(admin, user, action, **fields):
    return admin.post(f"/admin/people/{user.id}/{action}", data=fields)


def count_concurrent_successes(change, items):
    """Run `change(db, item)` for each item in concurrent transactions, and return the number that succeeded."""
    barrier = Barrier(len(items))

    def try_change(item):
        try:
            with begin_transaction() as db:
                db.connection()
                barrier.wait()
                change(db, item)
        except AppError:
            return False
        return True

    with ThreadPoolExecutor(len(items)) as executor:
        return sum(executor.map(try_change, items))


def test_invitation_is_consumed_only_by_valid_submission(admin, browser_client, create_browser_client):
    link = extract_secret(post_invitation(admin))
    assert [create_browser_client().get(link).status_code for _ in range(2)] == [200, 200]
    assert "at least 12 characters" in submit_form(browser_client, link, password="short", again="short").text
    assert submit_form(browser_client, link, **PASSWORD_FIELDS).headers["location"] == "/"
    assert "Auditor" in browser_client.get("/account").text
    assert create_browser_client().get(link).status_code == 404
    assert sign_in(create_browser_client(), "kim", NEW_PASSWORD).status_code == 303


def test_invitation_expires(admin, browser_client):
    link = extract_secret(post_invitation(admin))
    set_past_timestamp(OneTimeLink.expires_at, seconds=1)
    assert "Ask an admin for a new one." in browser_client.get(link).text
    assert submit_form(browser_client, "/sign-in", link, **PASSWORD_FIELDS).status_code == 404
    assert "Needs a link" in admin.get("/admin/people").text


def test_concurrent_link_use_succeeds_once(admin):
    key = extract_secret(post_invitation(admin)).rpartition("/")[2]
    assert count_concurrent_successes(lambda db, _: consume_link(db, key, LinkPurpose.WELCOME), range(4)) == 1


def test_links_use_public_url(admin, override_settings):
    override_settings(public_url="https://screener.example.org")
    assert extract_secret(post_invitation(admin)).startswith("https://screener.example.org/welcome/")


def test_sign_in_link_works_once(db, browser_client, create_browser_client):
    link = create_sign_in_link(db, make_user("admin"))
    db.commit()
    assert [browser_client.get(link).headers["location"] for _ in range(2)] == ["/", "/"]
    assert is_signed_in(browser_client)
    assert create_browser_client().get(link).status_code == 404


def test_invitation_key_is_not_valid_for_sign_in(admin, browser_client):
    assert (
        browser_client.get(extract_secret(post_invitation(admin)).replace("/welcome", "/sign-in/link")).status_code
        == 404
    )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("ADA", "already an account named ada"),
        (" ", "is empty"),
        ("a" * 101, "longer than 100"),
        ("ada\u200b", "invisible character"),
        ("System", "reserved for automatic entries"),
        ("source:forum", "reserved for automatic entries"),
    ],
)
def test_invalid_name_is_rejected(admin, name, reason):
    response = post_invitation(admin, name)
    assert response.is_client_error
    assert reason in response.text


def test_name_is_escaped(admin):
    name = '"><script>alert(1)</script>'
    pages = [post_invitation(admin, name), admin.get("/admin/people"), admin.get("/admin/tokens")]
    assert all("&lt;script&gt;alert" in page.text and "<script>alert" not in page.text for page in pages)


def test_reset_revokes_all_credentials(admin, browser_client, create_browser_client):
    sam = make_user_with_password()
    token = create_user_token(sam)
    sign_in(browser_client)
    earlier, link = (extract_secret(post_user_action(admin, sam, "reset")) for _ in range(2))
    assert not is_signed_in(browser_client)
    assert sign_in(browser_client).status_code == 401
    assert browser_client.get("/api/v1/stats", headers=build_bearer_header(token)).status_code == 401
    assert browser_client.get(earlier).status_code == 404
    submit_form(browser_client, link, **PASSWORD_FIELDS)
    assert is_signed_in(browser_client)


def test_admin_cannot_reset_own_account(admin):
    assert post_user_action(admin, admin.actor, "reset").status_code == 409
    assert is_signed_in(admin)


def test_role_change_applies_to_next_request(admin, create_session_client, create_api_client):
    browser, api_client = create_session_client("admin", "kim"), create_api_client("admin", "kim")
    post_user_action(admin, browser.actor, "role", role="auditor")
    assert browser.get("/admin/people").status_code == 403
    assert api_client.post("/api/v1/queue/next").status_code == 403


def test_role_change_reloads_open_page(admin, create_session_client):
    kim = create_session_client("auditor", "kim")

    def is_reloaded(page):
        poll = {"HX-Request": "true", "X-Background": "1", "X-CSRF-Token": extract_csrf_token(page)}
        return "HX-Refresh" in kim.get("/account", headers=poll).headers

    open_page = kim.get("/account")
    assert not is_reloaded(open_page)
    post_user_action(admin, kim.actor, "role", role="moderator")
    assert is_reloaded(open_page)
    assert not is_reloaded(kim.get("/account"))


def test_deactivation_revokes_sessions_and_tokens(admin, browser_client):
    sam = make_user_with_password()
    token = create_user_token(sam)
    sign_in(browser_client)
    post_user_action(admin, sam, "deactivate")
    open_page = browser_client.get("/account", headers={"HX-Request": "true", "X-Background": "1"})
    assert open_page.status_code == 401
    assert open_page.headers["HX-Refresh"] == "true"
    assert post_user_action(admin, sam, "reset").status_code == 409
    post_user_action(admin, sam, "activate")
    assert not is_signed_in(browser_client)
    assert browser_client.get("/api/v1/stats", headers=build_bearer_header(token)).status_code == 401
    assert sign_in(browser_client).status_code == 303


@pytest.mark.parametrize(("action", "fields"), [("deactivate", {}), ("role", {"role": "auditor"})])
def test_removing_review_permission_releases_claim(admin, create_api_client, db, action, fields):
    case = make_case(db)
    db.commit()
    sam, kim = create_api_client("moderator", "sam"), create_api_client("moderator", "kim")
    assert sam.post("/api/v1/queue/next").json()["case"] == case
    assert kim.post("/api/v1/queue/next").status_code == 204
    post_user_action(admin, sam.actor, action, **fields)
    assert kim.post("/api/v1/queue/next").json()["case"] == case


@pytest.mark.parametrize(("action", "fields"), [("deactivate", {}), ("role", {"role": "moderator"})])
def test_last_admin_cannot_be_removed(admin, browser_client, action, fields):
    link = extract_secret(post_invitation(admin, role="admin"))
    response = post_user_action(admin, admin.actor, action, **fields)
    assert response.status_code == 409
    assert "ada is the last admin" in response.text
    submit_form(browser_client, link, **PASSWORD_FIELDS)
    assert post_user_action(admin, admin.actor, action, **fields).status_code == 200
    assert admin.get("/admin/people", follow_redirects=False).status_code in (303, 403)


def test_concurrent_admin_removals_keep_one(db):
    def remove_admin(db, admin):
        user = get_user(db, admin.id)
        deactivate_user(db, user, "ada") if admin.id % 2 else set_user_role(db, user, "auditor", "ada")

    assert count_concurrent_successes(remove_admin, [make_user("admin", f"admin {number}") for number in range(8)]) == 7
    assert has_admin(db)


def test_account_changes_are_logged_without_link(admin, db):
    link = extract_secret(post_invitation(admin))
    kim = get_user_by_name(db, "kim")
    for action in ("role", "reset", "deactivate", "deactivate", "activate"):
        post_user_action(admin, kim, action, role="moderator")
    rows = get_audit_entries(db, "account")
    assert [row["action"] for row in rows] == ["add", "role", "reset", "deactivate", "activate"]
    assert all("ada" in row.values() and "kim" in str(row) for row in rows)
    assert link.rpartition("/")[2] not in str(rows)
