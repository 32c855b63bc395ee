"""Which claims link an identity to an account, and what then happens to the password."""

import pytest

from app.accounts.queries import get_user
from app.accounts.service import add_user
from app.accounts.sso import build_sso_identity, resolve_sso_user
from app.core.errors import ForbiddenError
from tests.accounts.forms import PASSWORD, make_user_with_password, sign_in

EMAIL = "sam@example.org"
VERIFIED = {"iss": "https://login.example.org", "sub": "1", "email": EMAIL, "email_verified": True}
GOOGLE = VERIFIED | {"iss": "https://accounts.google.com"}
GOOGLE_WORKSPACE = GOOGLE | {"hd": "example.org"}
ENTRA = {"iss": "https://login.microsoftonline.com/tenant/v2.0", "sub": "1", "email": EMAIL}


@pytest.fixture(autouse=True)
def enable_sso(override_settings):
    override_settings(oidc_issuer="http://127.0.0.1")  # These tests send it no request.


def resolve_claims(db, claims):
    user = resolve_sso_user(db, build_sso_identity(claims, claims), None)
    db.commit()
    return user


@pytest.mark.parametrize(
    ("claims", "password"),
    [(VERIFIED, None), (GOOGLE_WORKSPACE, PASSWORD), (ENTRA | {"xms_edov": True}, PASSWORD)],
)
def test_trusted_email_links_account_and_deletes_password(db, claims, password):
    actor = add_user(db, EMAIL, "moderator", password, "ada")
    user = resolve_claims(db, claims)
    assert user.id == actor.id
    assert user.password_hash is None


@pytest.mark.parametrize(
    ("claims", "role", "password"),
    [
        (VERIFIED, "moderator", PASSWORD),
        (GOOGLE, "moderator", None),
        (ENTRA, "moderator", None),
        (GOOGLE_WORKSPACE | {"email_verified": False}, "moderator", None),
        (GOOGLE_WORKSPACE, "admin", None),
    ],
)
def test_insufficient_email_claim_is_rejected(db, claims, role, password):
    add_user(db, EMAIL, role, password, "ada")
    with pytest.raises(ForbiddenError):
        resolve_claims(db, claims)


def test_admin_keeps_and_drops_password(db, create_session_client, create_browser_client):
    path = f"/admin/people/{make_user_with_password(EMAIL).id}/keep-password"
    admin = create_session_client("admin")
    assert "Do not keep the password" in admin.post(path, data={"keep": "true"}).text
    resolve_claims(db, GOOGLE_WORKSPACE)
    assert sign_in(create_browser_client(), EMAIL).status_code == 303
    admin.post(path, data={"keep": "false"})
    assert sign_in(create_browser_client(), EMAIL).status_code == 401


def test_password_stored_beside_identity_works_only_without_sso(db, browser_client, override_settings):
    """Schema 0002 kept the password of a linked account."""
    get_user(db, make_user_with_password().id).sso_identity = "issuer subject"
    db.commit()
    assert sign_in(browser_client).status_code == 401
    override_settings(oidc_issuer="")
    assert sign_in(browser_client).status_code == 303
