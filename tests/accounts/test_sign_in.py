from urllib.parse import urljoin, urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sqlalchemy import select

from app.accounts import authentication
from app.accounts.models import User
from app.accounts.pages.browser import sanitize_local_path
from app.accounts.queries import get_user_by_name
from app.accounts.service import (
    add_user,
    create_sign_in_link,
    create_token_for_username,
    deactivate_user,
    reset_user_credentials,
)
from app.core.db import begin_transaction, ensure_data_directory
from app.privacy.retention import set_retention_periods
from app.web.auth import SESSION_COOKIE
from testkit.users import create_user_token, make_user
from tests.accounts.forms import (
    PASSWORD,
    extract_csrf_token,
    is_signed_in,
    make_user_with_password,
    sign_in,
    submit_form,
)
from tests.support.audit import get_audit_entries
from tests.support.databases import sqlite_only


def test_sign_in_page_explains_first_admin(browser_client):
    assert "screener user add NAME --role admin" in browser_client.get("/sign-in").text
    make_user("admin")
    assert "screener user add" not in browser_client.get("/sign-in").text


def test_sign_in_redirects_to_next_url(browser_client):
    make_user_with_password()
    sign_in_url = browser_client.get("/account?a=1&b=2").headers["location"]
    assert 'name="next" value="/account?a=1&amp;b=2"' in browser_client.get(sign_in_url).text
    assert sign_in(browser_client, next="/account?a=1&b=2").headers["location"] == "/account?a=1&b=2"
    assert is_signed_in(browser_client)


def test_sign_in_normalizes_name_and_password(browser_client, db):
    add_user(db, "Zoë", "auditor", "caf\u00e9 au lait, merci", "admin")
    db.commit()
    assert sign_in(browser_client, " ZOË ", "cafe\u0301 au lait, merci").status_code == 303


@pytest.mark.parametrize("next_url", ["//example.org", "/\\example.org", "/\t/example.org", "https://example.org"])
def test_sign_in_rejects_external_next_url(browser_client, next_url):
    make_user_with_password()
    assert sign_in(browser_client, next=next_url).headers["location"] == "/"
    assert browser_client.get("/sign-in", params={"next": next_url}).headers["location"] == "/"


@given(st.text("/\\\t\n\r .:@a%"))
@example("/\n/a")
def test_sanitize_local_path_keeps_host(path):
    normalized_path = sanitize_local_path(path).replace("\\", "/")
    assert urlsplit(urljoin("https://screener.test/sign-in", normalized_path)).netloc == "screener.test"


def test_sign_in_failures_have_identical_response(browser_client, db):
    make_user_with_password()
    make_user_with_password("gone")
    make_user("moderator", "invited")
    deactivate_user(db, get_user_by_name(db, "gone"), "admin")
    db.commit()
    for name, password in [("sam", "not the password"), ("nobody\0", PASSWORD), ("gone", PASSWORD), ("invited", "")]:
        response = sign_in(browser_client, name, password)
        assert response.status_code == 401
        assert "The name or the password is wrong." in response.text
    assert not is_signed_in(browser_client)


def test_sign_in_requires_own_csrf_token(browser_client, create_browser_client):
    make_user_with_password()
    fields = {"name": "sam", "password": PASSWORD}
    assert browser_client.post("/sign-in", data=fields | {"csrf": ""}).status_code == 403
    own_token, other_token = (
        extract_csrf_token(browser_client.get("/sign-in")),
        extract_csrf_token(create_browser_client().get("/sign-in")),
    )
    assert browser_client.post("/sign-in", data=fields | {"csrf": other_token}).status_code == 403
    sibling_site = {"Sec-Fetch-Site": "same-site"}  # A sibling subdomain can set this site's cookies.
    assert browser_client.post("/sign-in", data=fields | {"csrf": own_token}, headers=sibling_site).status_code == 403
    assert not is_signed_in(browser_client)


def test_reset_during_password_check_rejects_sign_in(browser_client, monkeypatch):
    make_user_with_password()

    def reset_concurrently(*_):
        with begin_transaction() as db:
            reset_user_credentials(db, get_user_by_name(db, "sam"), "admin")
        return True

    monkeypatch.setattr(authentication, "verify_password", reset_concurrently)
    assert sign_in(browser_client).status_code == 401
    assert not is_signed_in(browser_client)


@pytest.mark.parametrize(
    ("public_url", "options", "secure"),
    [
        ("", {}, False),
        ("", {"base_url": "https://testserver"}, True),
        ("", {"headers": {"X-Forwarded-Proto": "https"}}, True),
        ("https://screener.example.org", {}, True),
    ],
)
def test_cookies_are_secure_behind_https(create_browser_client, override_settings, public_url, options, secure):
    override_settings(public_url=public_url)
    make_user_with_password()
    fields = {"name": "sam", "password": PASSWORD, "csrf": "a"}
    response = create_browser_client(cookies={"screener_visitor": "a"}, **options).post("/sign-in", data=fields)
    cookies = response.headers.get_list("set-cookie")
    assert cookies[0].startswith(SESSION_COOKIE)
    assert {("Secure" in line, "HttpOnly" in line, "SameSite=lax" in line) for line in cookies} == {
        (secure, True, True)
    }


def test_admin_gets_retention_prompt_unless_resuming(create_browser_client):
    make_user_with_password("ada", "admin")

    def get_landing_url(next_url):
        return sign_in(create_browser_client(), "ada", next=next_url).headers["location"]

    assert get_landing_url("/queue") == "/admin/privacy/first?next=%2Fqueue"
    assert get_landing_url("/") == "/admin/privacy/first?next=%2F"
    assert get_landing_url("/cases/7") == "/cases/7"
    with begin_transaction() as db:
        set_retention_periods(db, "ada", None, None)
    assert get_landing_url("/") == "/"


def test_audit_log_records_sign_ins_except_unknown_names(browser_client, db):
    make_user_with_password()
    sign_in(browser_client, PASSWORD, "")
    sign_in(browser_client, password="not the password")
    sign_in(browser_client)
    submit_form(browser_client, "/account", "/sign-out")
    rows = get_audit_entries(db)[1:]
    assert [(row["event"], row["action"]) for row in rows] == [
        ("sign_in", "failed"),
        ("sign_in", None),
        ("sign_out", None),
    ]
    assert "192.0.2.1" in str(rows[1])
    assert PASSWORD not in str(rows)


@sqlite_only
def test_database_contains_no_plaintext_secrets(browser_client, db):
    actor = make_user_with_password()
    sign_in(browser_client, PASSWORD, "")
    sign_in(browser_client)
    link = create_sign_in_link(db, actor).rpartition("/")[2]
    token = create_token_for_username(db, "sam", "admin")
    db.commit()
    stored = b"".join(path.read_bytes() for path in ensure_data_directory().iterdir())
    assert db.scalar(select(User.password_hash)).encode() in stored
    assert db.scalar(select(User.password_hash)).startswith("$argon2id$")
    for secret in (PASSWORD, browser_client.cookies[SESSION_COOKIE], link, token):
        assert secret.encode() not in stored


def test_token_and_cookie_are_not_interchangeable(anonymous_client, create_session_client):
    token = create_user_token(make_user("admin"))
    assert anonymous_client.get("/account", headers={"Authorization": f"Bearer {token}"}).url.path == "/sign-in"
    assert create_session_client("admin").get("/api/v1/stats").status_code == 401
