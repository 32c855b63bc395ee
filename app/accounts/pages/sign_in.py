"""Signing in by password or by link, and signing out."""

import logging
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.accounts.authentication import authenticate_password, lock_user_if_unchanged
from app.accounts.enums import LinkPurpose
from app.accounts.links import InvalidLinkError, consume_link, get_link_user
from app.accounts.pages.browser import (
    VISITOR_CSRF,
    FormText,
    LocalPath,
    find_active_session,
    get_client_address,
    get_device_tokens,
    get_landing_url,
    render_visitor_form,
    set_device_cookie,
    sign_in_and_redirect,
)
from app.accounts.pages.hashing import run_in_hashing_pool
from app.accounts.passwords import hash_confirmed_password
from app.accounts.queries import has_admin
from app.accounts.service import set_user_password
from app.accounts.sessions import ActiveSession, end_session
from app.accounts.sso import require_password_sign_in
from app.core.db import begin_transaction
from app.core.errors import AppError
from app.review.claims.service import release_user_claims
from app.web.auth import PUBLIC_ACCESS, SESSION_COOKIE, check_csrf, get_session_key
from app.web.dependencies import DbSession
from app.web.templating import build_redirect

log = logging.getLogger(__name__)
router = APIRouter(dependencies=[PUBLIC_ACCESS])


def render_sign_in_form(request: Request, next_url: str, error: AppError | None = None, name: str = "") -> Response:
    with begin_transaction() as db:
        is_first_run = not has_admin(db)
    template = "accounts/sign_in.html"
    return render_visitor_form(request, template, error, next=next_url, name=name, is_first_run=is_first_run)


@router.get("/sign-in")
def show_sign_in(request: Request, next_url: Annotated[LocalPath, Query(alias="next")] = "/") -> Response:
    return build_redirect(next_url) if _load_active_session(request) else render_sign_in_form(request, next_url)


@router.post("/sign-in", dependencies=[VISITOR_CSRF])
@run_in_hashing_pool
def sign_in(
    request: Request,
    name: FormText = "",
    password: FormText = "",
    next_url: Annotated[LocalPath, Form(alias="next")] = "/",
) -> Response:
    try:
        require_password_sign_in()
        user = authenticate_password(name, password, get_client_address(request), get_device_tokens(request.cookies))
        with begin_transaction() as db:
            lock_user_if_unchanged(db, user)
            response = sign_in_and_redirect(request, db, user, "password", get_landing_url(db, user, next_url))
    except AppError as error:
        log.warning("Password sign-in from %s was refused: %s", get_client_address(request), error.code)
        return render_sign_in_form(request, next_url, error, name)
    set_device_cookie(request, response, user.password_hash)
    return response


@router.get(LinkPurpose.SIGN_IN + "/{key}")
def sign_in_by_link(request: Request, db: DbSession, key: str) -> Response:
    try:
        return sign_in_and_redirect(request, db, consume_link(db, key, LinkPurpose.SIGN_IN), "link", "/")
    except InvalidLinkError:
        if find_active_session(request, db):  # The same browser requested the link twice.
            return build_redirect("/")
        raise


def _render_welcome_form(request: Request, key: str, error: AppError | None = None) -> Response:
    with begin_transaction() as db:
        user = get_link_user(db, key, LinkPurpose.WELCOME)
    return render_visitor_form(request, "accounts/welcome.html", error, user=user, key=key)


@router.get(LinkPurpose.WELCOME + "/{key}")
def show_welcome(request: Request, key: str) -> Response:
    return _render_welcome_form(request, key)


@router.post(LinkPurpose.WELCOME + "/{key}", dependencies=[VISITOR_CSRF])
@run_in_hashing_pool
def choose_password(request: Request, key: str, password: FormText = "", again: FormText = "") -> Response:
    try:
        require_password_sign_in()
        password_hash = hash_confirmed_password(password, again)
    except AppError as error:
        return _render_welcome_form(request, key, error)
    with begin_transaction() as db:
        user = consume_link(db, key, LinkPurpose.WELCOME)
        set_user_password(db, user, password_hash, user.name)
        response = sign_in_and_redirect(request, db, user, "link", get_landing_url(db, user, "/"))
    set_device_cookie(request, response, password_hash)
    return response


def _load_active_session(request: Request) -> ActiveSession | None:
    with begin_transaction() as db:
        return find_active_session(request, db)


async def _check_csrf_if_signed_in(request: Request) -> None:
    if session := await run_in_threadpool(_load_active_session, request):
        await check_csrf(request, session.csrf)


@router.post("/sign-out", dependencies=[Depends(_check_csrf_if_signed_in)])
def sign_out(request: Request, db: DbSession) -> Response:
    """End the session and release the user's claims. The route is public, so that it accepts an expired session."""
    response = build_redirect("/sign-in", "You are signed out.")
    if key := get_session_key(request):
        if (user_id := end_session(db, key)) is not None:
            release_user_claims(db, user_id)
        response.delete_cookie(SESSION_COOKIE)
    return response
