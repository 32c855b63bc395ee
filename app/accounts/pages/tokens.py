"""The admin page for API tokens."""

from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy.orm import Session

from app.accounts.pages.browser import FormText, render_form
from app.accounts.queries import list_users
from app.accounts.service import create_token_for_username
from app.accounts.tokens import create_source_token, list_tokens, revoke_token
from app.core.errors import AppError
from app.core.settings import get_settings
from app.web.auth import Admin
from app.web.dependencies import DbSession, RowId
from app.web.templating import build_redirect

router = APIRouter(prefix="/admin/tokens")


def _render_tokens_page(
    request: Request, db: Session, error: AppError | None = None, new_token: str | None = None
) -> Response:
    context: dict[str, Any] = {
        "tokens": list_tokens(db),
        "users": [user for user in list_users(db) if user.active],
        "calls_per_minute": get_settings().api_calls_per_minute,
    }
    return render_form(request, "accounts/tokens.html", error, new_token=new_token, **context)


@router.get("")
def show_tokens(request: Request, actor: Admin, db: DbSession) -> Response:
    return _render_tokens_page(request, db)


@router.post("")
def create_token(
    request: Request, actor: Admin, db: DbSession, source: FormText = "", person: FormText = "", label: FormText = ""
) -> Response:
    try:
        if person:
            token = create_token_for_username(db, person, actor.name, label)
        else:
            token = create_source_token(db, source, actor.name, label)
    except AppError as error:
        return _render_tokens_page(request, db, error)
    return _render_tokens_page(request, db, new_token=token)


@router.post("/{token_id}/revoke")
def revoke_any_token(actor: Admin, db: DbSession, token_id: RowId) -> Response:
    revoke_token(db, token_id, actor.name)
    return build_redirect("/admin/tokens", "The token is revoked.")
