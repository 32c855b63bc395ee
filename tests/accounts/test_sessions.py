import pytest
from sqlalchemy import event

from app.accounts.models import BrowserSession
from app.accounts.sessions import resume_session
from app.accounts.tokens import authenticate_token
from app.core.db import get_engine
from app.web.auth import SESSION_COOKIE
from testkit.users import create_browser_session, create_user_token, make_user
from tests.accounts.forms import (
    NEW_PASSWORD,
    PASSWORD,
    extract_csrf_token,
    is_signed_in,
    make_user_with_password,
    set_past_timestamp,
    sign_in,
    submit_form,
)
from tests.support.cases import make_case

POLL = {"HX-Request": "true", "X-Background": "1"}


@pytest.mark.parametrize(
    ("column", "minutes", "is_active"),
    [
        (BrowserSession.active_at, 119, True),
        (BrowserSession.active_at, 121, False),
        (BrowserSession.started_at, 719, True),
        (BrowserSession.started_at, 721, False),
    ],
)
def test_session_expires_after_idle_or_absolute_timeout(create_session_client, column, minutes, is_active):
    client = create_session_client("moderator")
    set_past_timestamp(column, minutes=minutes)
    assert is_signed_in(client) == is_active


@pytest.mark.parametrize(("headers", "is_active"), [({}, True), (POLL, False)])
def test_polling_does_not_extend_session(create_session_client, override_settings, headers, is_active):
    client = create_session_client("moderator")
    set_past_timestamp(BrowserSession.active_at, minutes=100)
    assert client.get("/account", headers=headers).status_code == 200
    override_settings(session_idle_minutes=60)
    assert is_signed_in(client) == is_active


def test_csrf_token_survives_new_sign_in(browser_client):
    make_user_with_password()
    sign_in(browser_client)
    open_page, old_key = (
        {"csrf": extract_csrf_token(browser_client.get("/account"))},
        browser_client.cookies[SESSION_COOKIE],
    )
    set_past_timestamp(BrowserSession.active_at, hours=3)
    poll = browser_client.get("/account", headers=POLL)
    assert poll.status_code == 401
    assert "HX-Refresh" not in poll.headers
    assert browser_client.post("/account/sign-out-elsewhere", data=open_page).status_code == 401
    sign_in(browser_client)
    assert browser_client.post("/account/sign-out-elsewhere", data=open_page).status_code == 303
    assert browser_client.cookies[SESSION_COOKIE] != old_key


def test_csrf_token_is_not_inherited_by_other_user(browser_client):
    make_user_with_password()
    make_user_with_password("kim")
    sign_in(browser_client)
    open_page = {"csrf": extract_csrf_token(browser_client.get("/account"))}
    set_past_timestamp(BrowserSession.active_at, hours=3)
    sign_in(browser_client, "kim")
    assert browser_client.post("/account/sign-out-elsewhere", data=open_page).status_code == 403


def test_sign_out_deletes_session(browser_client, create_browser_client):
    make_user_with_password()
    sign_in(browser_client)
    replay_client = create_browser_client(cookies={SESSION_COOKIE: browser_client.cookies[SESSION_COOKIE]})
    assert browser_client.post("/sign-out").status_code == 403
    assert is_signed_in(replay_client)
    assert submit_form(browser_client, "/account", "/sign-out").headers["location"] == "/sign-in"
    assert not is_signed_in(replay_client)


def test_sign_out_accepts_expired_session(create_session_client):
    client = create_session_client("auditor")
    set_past_timestamp(BrowserSession.active_at, hours=3)
    assert "You are signed out." in client.post("/sign-out").text


def test_password_change_requires_current_password_and_revokes_other_sessions(browser_client, create_browser_client):
    make_user_with_password()
    other = create_browser_client()
    sign_in(browser_client)
    sign_in(other)

    def update_password(current, again=NEW_PASSWORD):
        return submit_form(
            browser_client, "/account", "/account/password", current=current, password=NEW_PASSWORD, again=again
        )

    assert "The current password is wrong." in update_password("not the password").text
    assert "The two new passwords differ." in update_password(PASSWORD, again="a different password").text
    assert is_signed_in(other)
    assert update_password(PASSWORD).status_code == 303
    assert is_signed_in(browser_client)
    assert not (is_signed_in(other))
    assert [sign_in(other, password=password).status_code for password in (PASSWORD, NEW_PASSWORD)] == [401, 303]


def test_sign_out_elsewhere_revokes_only_other_own_sessions(create_session_client):
    current, other, colleague = (
        create_session_client("moderator"),
        create_session_client("moderator"),
        create_session_client("moderator", "kim"),
    )
    current.post("/account/sign-out-elsewhere")
    assert [is_signed_in(client) for client in (current, other, colleague)] == [True, False, True]


def test_authentication_runs_one_query(db):
    actor = make_user("moderator")
    key, token = create_browser_session(actor)[0][SESSION_COOKIE], create_user_token(actor)
    statements = []
    event.listen(get_engine(), "before_cursor_execute", lambda *call: statements.append(call[2].split()[0]))
    assert resume_session(db, key).actor == authenticate_token(db, token) == actor
    assert statements == ["SELECT", "SELECT"]


def test_sign_out_releases_claims(create_session_client, create_api_client, db):
    case_id = make_case(db)
    db.commit()
    create_api_client("moderator", "sam").post("/api/v1/queue/next")
    other_client = create_api_client("moderator", "kim")
    assert other_client.post("/api/v1/queue/next").status_code == 204
    create_session_client("moderator", "sam").post("/sign-out")
    assert other_client.post("/api/v1/queue/next").json()["case"] == case_id
