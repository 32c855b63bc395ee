"""Single sign-on with OpenID Connect. The provider authenticates users, and only an admin creates accounts."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from httpx2 import HTTPError, InvalidURL
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.accounts.enums import LinkPurpose
from app.accounts.links import consume_link, revoke_links
from app.accounts.models import User
from app.accounts.permissions import Role
from app.accounts.queries import find_user
from app.accounts.service import delete_password_if_linked, record_account_event
from app.audit.enums import AuditEvent
from app.audit.service import SYSTEM_ACTOR_NAME, record_event
from app.core.errors import AppError, ConflictError, ForbiddenError, NotFoundError
from app.core.settings import get_settings

log = logging.getLogger(__name__)

SSO_METHOD = "single sign-on"
_GOOGLE_ISSUERS = ("https://accounts.google.com", "accounts.google.com")
_TRUE_VALUES = (True, "true", "1")  # Some providers send boolean claims as strings.


class SsoProviderError(AppError):
    status = 502
    code = "provider_failed"


@dataclass(frozen=True, slots=True)
class SsoIdentity:
    id: str  # "{issuer} {subject}"
    verified_email: str | None = None
    owns_email_domain: bool = False  # The provider manages the address, so it verified its current owner.


def is_sso_enabled() -> bool:
    return get_settings().oidc_issuer is not None


def is_password_sign_in_enabled() -> bool:
    return get_settings().password_sign_in or not is_sso_enabled()


def require_password_sign_in() -> None:
    if not is_password_sign_in_enabled():
        raise ForbiddenError("Passwords are turned off here. Use single sign-on.")


def _get_provider() -> Any:
    settings = get_settings()
    issuer, client_id, secret = settings.oidc_issuer, settings.oidc_client_id, settings.oidc_client_secret
    if issuer is None:
        raise NotFoundError("Single sign-on is not set up.")
    if client_id is None:
        raise SsoProviderError("Single sign-on needs SCREENER_OIDC_CLIENT_ID.")
    if not issuer.startswith("https://") and urlsplit(issuer).hostname not in ("localhost", "127.0.0.1", "::1"):
        raise SsoProviderError("SCREENER_OIDC_ISSUER must start with https://.")
    return _create_oauth_client(issuer, client_id, secret.get_secret_value() if secret else None)


@cache
def _create_oauth_client(issuer: str, client_id: str, secret: str | None) -> Any:
    """Return the OAuth client, which caches the provider's metadata and signing keys."""
    return OAuth().register(
        "provider",
        client_id=client_id,
        client_secret=secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email", "code_challenge_method": "S256", "timeout": 10},
    )


@contextmanager
def _convert_provider_errors() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        log.warning("Single sign-on failed: %s", error)
        raise SsoProviderError(f"Single sign-on failed: {error.description or error.error}") from None
    except (HTTPError, InvalidURL, ValueError) as error:
        log.warning("Cannot use the provider at %s: %r", get_settings().oidc_issuer, error)
        raise SsoProviderError("The single sign-on provider is unreachable, or its response is invalid.") from None


async def begin_sso_flow(redirect_uri: str) -> tuple[str, dict[str, str]]:
    """Return the authorization URL, and the `state`, `nonce` and `code_verifier` that the callback needs."""
    with _convert_provider_errors():
        flow = await _get_provider().create_authorization_url(redirect_uri)
    return flow.pop("url"), flow


async def finish_sso_flow(redirect_uri: str, code: str, flow: Mapping[str, str]) -> SsoIdentity:
    with _convert_provider_errors():
        provider = _get_provider()
        token = await provider.fetch_access_token(redirect_uri, code=code, code_verifier=flow["code_verifier"])
        claims = token["userinfo"] = await provider.parse_id_token(token, nonce=flow["nonce"])
        if claims is None:
            raise SsoProviderError("The single sign-on provider sent no ID token.")
        profile = claims
        if "email" not in claims and "userinfo_endpoint" in provider.server_metadata:
            profile = await provider.userinfo(token=token)
    return build_sso_identity(claims, profile)


def build_sso_identity(claims: Mapping[str, Any], profile: Mapping[str, Any]) -> SsoIdentity:
    """Build an identity from the ID token's `claims` and from `profile`, the claims that contain the email address."""
    identity_id, email = f"{claims['iss']} {claims['sub']}", profile.get("email")
    # normalize_username() maps some non-ASCII letters to ASCII, which would make different addresses equal.
    if not (isinstance(email, str) and "@" in email and email.isascii() and email.isprintable()):
        return SsoIdentity(identity_id)
    if profile.get("xms_edov") in _TRUE_VALUES:  # Microsoft Entra's "email domain owner verified".
        return SsoIdentity(identity_id, email, owns_email_domain=True)
    if profile.get("email_verified") not in _TRUE_VALUES:
        return SsoIdentity(identity_id)
    if claims["iss"] not in _GOOGLE_ISSUERS:
        return SsoIdentity(identity_id, email)
    # Google verified any other address only once, and the address may have changed owners since.
    if profile.get("hd") or email.lower().endswith("@gmail.com"):
        return SsoIdentity(identity_id, email, owns_email_domain=True)
    return SsoIdentity(identity_id)


def resolve_sso_user(db: Session, identity: SsoIdentity, link_key: str | None) -> User:
    """Return the user of `identity`. At the first sign-in, link it to a user by `link_key` or by email address."""
    # A no-op UPDATE locks the row on both databases, which serializes this sign-in with a reset.
    lock_statement = update(User).filter_by(sso_identity=identity.id).values(sso_identity=identity.id)
    user = db.scalar(lock_statement.returning(User))
    if link_key:
        invited_user = consume_link(db, link_key, LinkPurpose.WELCOME)
        if user and user.id != invited_user.id:
            raise ConflictError(f"You are signed in to the provider as someone who has the account {user.name} here.")
        user = _link_identity(db, invited_user, identity)
    elif user is None:
        user = _link_identity(db, _get_user_by_email(db, identity), identity)
    if not user.active:
        raise ForbiddenError("Your account here is deactivated.")
    return user


def _get_user_by_email(db: Session, identity: SsoIdentity) -> User:
    """Lock and return the user named after the identity's email address, if the address is sufficient proof."""
    user = find_user(db, identity.verified_email) if identity.verified_email else None
    if user is not None:
        db.refresh(user, with_for_update={"key_share": True})
        is_unused = user.password_hash is None and user.signed_in_at is None
        if user.sso_identity is None and user.role != Role.ADMIN and (is_unused or identity.owns_email_domain):
            return user
    raise ForbiddenError(
        "No account here is connected to this sign-in. Ask an admin for an invitation link. "
        "If you have a password, sign in with it and connect single sign-on under Account."
    )


def _link_identity(db: Session, user: User, identity: SsoIdentity) -> User:
    db.execute(update(User).filter_by(id=user.id).values(sso_identity=identity.id))
    delete_password_if_linked(db, user)
    revoke_links(db, user.id)
    record_account_event(db, "single_sign_on", user.name, user.name)
    return user


def record_sso_refusal(db: Session, identity: SsoIdentity, address: str, reason: str) -> None:
    """Log that an identity which the provider authenticated was refused."""
    user_name = db.scalar(select(User.name).filter_by(sso_identity=identity.id))
    record_event(
        db,
        AuditEvent.SIGN_IN,
        user_name or SYSTEM_ACTOR_NAME,
        action="failed",
        details={"method": SSO_METHOD, "reason": reason},
        erasable={"address": address, "identity": identity.id, "email": identity.verified_email},
    )
