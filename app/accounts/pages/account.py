"""The signed-in user's own account page."""

from fastapi import APIRouter, Request, Response

from app.accounts.authentication import WrongPasswordError, authenticate_password, lock_user_if_unchanged
from app.accounts.enums import LinkPurpose
from app.accounts.links import issue_link
from app.accounts.models import User
from app.accounts.pages.browser import FormText, get_client_address, get_device_tokens, render_form, set_device_cookie
from app.accounts.pages.hashing import run_in_hashing_pool
from app.accounts.passwords import hash_confirmed_password
from app.accounts.permissions import Actor
from app.accounts.queries import get_user
from app.accounts.service import record_account_event, set_user_password
from app.accounts.sessions import revoke_user_sessions
from app.accounts.sso import require_password_sign_in
from app.accounts.tokens import list_tokens, revoke_token
from app.core.db import begin_transaction
from app.core.errors import AppError
from app.web.auth import CurrentUser, get_session_key
from app.web.dependencies import DbSession, RowId
from app.web.templating import build_redirect

router = APIRouter(prefix="/account")


def _render_account_page(request: Request, actor: Actor, error: AppError | None = None) -> Response:
    with begin_transaction() as db:
        user, tokens = get_user(db, actor.id), list_tokens(db, actor.id)
    return render_form(request, "accounts/account.html", error, user=user, tokens=tokens)


def _reauthenticate_user(request: Request, actor: Actor, password: str) -> User:
    """Require the current password, so that an unattended session cannot change the credentials."""
    try:
        return authenticate_password(
            actor.name, password, get_client_address(request), get_device_tokens(request.cookies)
        )
    except WrongPasswordError:
        raise AppError("The current password is wrong.") from None


@router.get("")
def show_account(request: Request, actor: CurrentUser) -> Response:
    return _render_account_page(request, actor)


@router.post("/password")
@run_in_hashing_pool
def update_password(
    request: Request, actor: CurrentUser, current: FormText = "", password: FormText = "", again: FormText = ""
) -> Response:
    try:
        require_password_sign_in()
        user, password_hash = _reauthenticate_user(request, actor, current), hash_confirmed_password(password, again)
    except AppError as error:
        return _render_account_page(request, actor, error)
    with begin_transaction() as db:
        lock_user_if_unchanged(db, user)
        set_user_password(db, user, password_hash, actor.name, keep_session=get_session_key(request))
    response = build_redirect("/account", "Your password is changed, and your other browsers are signed out.")
    set_device_cookie(request, response, password_hash)
    return response


@router.post("/sso")
@run_in_hashing_pool
def connect_sso(request: Request, actor: CurrentUser, current: FormText = "") -> Response:
    try:
        user = _reauthenticate_user(request, actor, current)
    except AppError as error:
        return _render_account_page(request, actor, error)
    with begin_transaction() as db:
        lock_user_if_unchanged(db, user)
        return build_redirect(f"{issue_link(db, user.id, LinkPurpose.WELCOME)}?only=sso")


@router.post("/sign-out-elsewhere")
def sign_out_elsewhere(request: Request, actor: CurrentUser, db: DbSession) -> Response:
    revoke_user_sessions(db, actor.id, except_key=get_session_key(request))
    record_account_event(db, "sign_out_elsewhere", actor.name, actor.name)
    return build_redirect("/account", "Your other browsers are signed out.")


@router.post("/tokens/{token_id}/revoke")
def revoke_own_token(actor: CurrentUser, db: DbSession, token_id: RowId) -> Response:
    revoke_token(db, token_id, actor.name, owner_id=actor.id)
    return build_redirect("/account", "The token is revoked.")
