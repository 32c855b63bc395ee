import os
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import httpx2
import pytest

from app.accounts.pages.sso import FLOW_COOKIE
from app.accounts.queries import get_user_by_name
from app.accounts.service import activate_user, deactivate_user, invite_user, reset_user_credentials
from testkit.users import make_user
from tests.accounts.forms import PASSWORD, is_signed_in, make_user_with_password, sign_in, submit_form
from tests.support.accessibility import assert_accessible
from tests.support.audit import get_audit_entries
from tests.support.databases import sqlite_only

PROVIDER = Path(__file__).with_name("oidc_provider.mjs")


@pytest.fixture(scope="module")
def issuer():
    if not (shutil.which("node") and (PROVIDER.parents[2] / "node_modules/oidc-provider").exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("oidc-provider is not installed: run `npm ci`")
    with subprocess.Popen(["node", PROVIDER], stdout=subprocess.PIPE, text=True) as process:
        yield next(line.strip() for line in process.stdout if line.startswith("http://"))
        process.terminate()


@pytest.fixture(autouse=True)
def single_sign_on(override_settings, issuer):
    override_settings(oidc_issuer=issuer, oidc_client_id="screener", oidc_client_secret="a secret for tests")


@pytest.fixture
def create_browser_client(create_browser_client):
    return lambda: create_browser_client(base_url="http://127.0.0.1")


def visit_provider(browser, login, **query):
    """Sign in at the provider, and return the callback URL."""
    with httpx2.Client(trust_env=False, verify=False) as client:
        login_page = client.get(browser.get("/sign-in/sso", params=query).headers["location"], follow_redirects=True)
        response = client.get(login_page.url, params={"login": login})
        return client.send(response.next_request).headers["location"]


def sign_on(browser, login, **query):
    return browser.get(visit_provider(browser, login, **query))


def create_invitation(db, name="kim"):
    path = invite_user(db, name, "auditor", "admin")
    db.commit()
    return path.rpartition("/")[2]


@sqlite_only
def test_invited_user_signs_in_twice_in_browser(open_page, db):
    page = open_page()
    page.goto(f"/welcome/{create_invitation(db)}")
    assert_accessible(page)
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.get_by_label("Login").fill("k.lee")
    page.keyboard.press("Enter")
    page.get_by_role("banner").get_by_text("kim").click()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.context.clear_cookies()
    page.goto("/account")
    assert_accessible(page)
    page.get_by_role("link", name="Continue with single sign-on").click()
    page.get_by_label("Login").fill("k.lee")
    page.keyboard.press("Enter")
    page.wait_for_url("**/account")
    assert "Single sign-on" in page.get_by_role("main").inner_text()
    assert [row["action"] for row in get_audit_entries(db, "account")] == ["add", "single_sign_on"]


def test_verified_email_links_unused_account_once(create_browser_client, db):
    create_invitation(db, "Sam@example.org")
    assert sign_on(create_browser_client(), "sam unverified").status_code == 403
    assert sign_on(create_browser_client(), "ſam").status_code == 403
    assert sign_on(create_browser_client(), "sam", next="/account").headers["location"] == "/account"
    assert sign_on(create_browser_client(), "sam who got the address later").status_code == 403


def test_unknown_identity_gets_no_account(browser_client):
    make_user("admin", "sam")
    assert "Ask an admin for an invitation link." in sign_on(browser_client, "sam").text
    assert not is_signed_in(browser_client)


def test_deactivation_and_reset_block_identity(create_browser_client, db):
    sign_on(create_browser_client(), "k.lee", link=create_invitation(db))
    kim = get_user_by_name(db, "kim")
    deactivate_user(db, kim, "admin")
    db.commit()
    assert "deactivated" in sign_on(create_browser_client(), "k.lee").text
    activate_user(db, kim, "admin")
    reset_user_credentials(db, kim, "admin")
    db.commit()
    assert sign_on(create_browser_client(), "k.lee").status_code == 403


def test_identity_cannot_link_second_account(create_browser_client, db):
    sign_on(create_browser_client(), "k.lee", link=create_invitation(db))
    link = create_invitation(db, "sam")
    assert sign_on(create_browser_client(), "k.lee", link=link).status_code == 409
    assert sign_on(create_browser_client(), "s.roy", link=link).status_code == 303


def test_connecting_requires_password(browser_client, create_browser_client):
    make_user_with_password()
    sign_in(browser_client)
    assert submit_form(browser_client, "/account", "/account/sso", current="not the password").status_code == 422
    welcome = httpx2.URL(submit_form(browser_client, "/account", "/account/sso", current=PASSWORD).headers["location"])
    sign_on(browser_client, "s.roy", link=welcome.path.rpartition("/")[2])
    assert sign_on(create_browser_client(), "s.roy").status_code == 303
    assert sign_in(create_browser_client()).status_code == 401


@pytest.mark.parametrize(("part", "status"), [("state", 403), ("nonce", 502), ("code_verifier", 502)])
def test_callback_of_other_flow_is_rejected(create_browser_client, part, status):
    make_user("moderator", "sam@example.org")
    browser, other = create_browser_client(), create_browser_client()
    callback_url = visit_provider(browser, "sam")
    assert other.get(callback_url).status_code == 403
    flow = dict(parse_qsl(browser.cookies[FLOW_COOKIE].strip('"'))) | {part: "x" * 48}
    assert other.get(callback_url, headers={"Cookie": f"{FLOW_COOKIE}={urlencode(flow)}"}).status_code == status
    assert not is_signed_in(other)


def test_provider_failure_is_shown_with_password_form(browser_client, override_settings):
    assert "access_denied" in sign_on(browser_client, "").text
    override_settings(oidc_client_secret="a wrong secret")
    assert "client authentication failed" in sign_on(browser_client, "sam").text
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        override_settings(oidc_issuer=f"http://127.0.0.1:{closed_socket.getsockname()[1]}")
        response = browser_client.get("/sign-in/sso")
    assert response.status_code == 502
    assert "unreachable" in response.text
    assert 'name="password"' in response.text


def test_password_sign_in_setting_requires_sso(browser_client, override_settings):
    make_user_with_password()
    override_settings(password_sign_in=False)
    assert 'name="password"' not in browser_client.get("/sign-in").text
    assert sign_in(browser_client).status_code == 403
    override_settings(oidc_issuer="")
    assert sign_in(browser_client).status_code == 303


def test_refused_identity_is_logged(browser_client, db):
    sign_on(browser_client, "sam")
    [entry] = get_audit_entries(db, "sign_in")
    assert entry["action"] == "failed"
    assert "sam@example.org" in str(entry)
