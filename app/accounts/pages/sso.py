"""The redirect to the OpenID Connect provider, and its callback.

The flow starts with a link instead of a form, because the CSP's `form-action 'self'` also applies to redirects.
"""

import logging
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.accounts.pages.browser import (
    LocalPath,
    build_absolute_url,
    get_client_address,
    get_landing_url,
    sanitize_local_path,
    set_cookie,
    sign_in_and_redirect,
)
from app.accounts.pages.sign_in import render_sign_in_form
from app.accounts.secrets import compare_secrets
from app.accounts.sso import (
    SSO_METHOD,
    SsoIdentity,
    begin_sso_flow,
    finish_sso_flow,
    record_sso_refusal,
    resolve_sso_user,
)
from app.core.db import begin_transaction
from app.core.errors import AppError, ForbiddenError
from app.web.auth import PUBLIC_ACCESS
from app.web.templating import build_redirect

log = logging.getLogger(__name__)
router = APIRouter(dependencies=[PUBLIC_ACCESS])

CALLBACK_PATH = "/sign-in/sso/callback"
FLOW_COOKIE = "screener_sso"
_FLOW_COOKIE_MAX_AGE = 15 * 60


@router.get("/sign-in/sso")
async def redirect_to_provider(
    request: Request,
    next_url: Annotated[LocalPath, Query(alias="next")] = "/",
    link: Annotated[str, Query(max_length=100)] = "",
) -> Response:
    try:
        url, flow = await begin_sso_flow(build_absolute_url(request, CALLBACK_PATH))
    except AppError as error:
        return await run_in_threadpool(render_sign_in_form, request, next_url, error)
    response = build_redirect(url)
    set_cookie(
        request, response, FLOW_COOKIE, urlencode({**flow, "next": next_url, "link": link}), _FLOW_COOKIE_MAX_AGE
    )
    return response


@router.get(CALLBACK_PATH)
async def handle_callback(request: Request, state: str = "", code: str = "") -> Response:
    flow = dict(parse_qsl(request.cookies.get(FLOW_COOKIE, "")))
    next_url = sanitize_local_path(flow.get("next", "/"))
    try:
        if not ({"state", "nonce", "code_verifier"} <= flow.keys() and compare_secrets(state, flow["state"])):
            raise ForbiddenError("That sign-in took too long, or began in another browser. Try again.")
        if not code:
            reason = request.query_params.get("error", "no reason given")
            raise ForbiddenError(f"The single sign-on provider did not sign you in ({reason[:100]}).")
        identity = await finish_sso_flow(build_absolute_url(request, CALLBACK_PATH), code, flow)
        response = await run_in_threadpool(_sign_in_identity, request, identity, flow.get("link"), next_url)
    except AppError as error:
        log.warning("Single sign-on from %s was refused: %r", get_client_address(request), str(error))
        response = await run_in_threadpool(render_sign_in_form, request, next_url, error)
    response.delete_cookie(FLOW_COOKIE)
    return response


def _sign_in_identity(request: Request, identity: SsoIdentity, link_key: str | None, next_url: str) -> Response:
    try:
        with begin_transaction() as db:
            user = resolve_sso_user(db, identity, link_key)
            return sign_in_and_redirect(request, db, user, SSO_METHOD, get_landing_url(db, user, next_url))
    except AppError as error:
        with begin_transaction() as db:
            record_sso_refusal(db, identity, get_client_address(request), str(error))
        raise
