"""The admin pages for users."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from sqlalchemy.orm import Session

from app.accounts.links import LINK_LIFETIME_DAYS, get_invited_user_ids
from app.accounts.pages.browser import FormText, build_absolute_url, render_form
from app.accounts.permissions import Role
from app.accounts.queries import get_user, get_user_by_name, list_users
from app.accounts.service import (
    activate_user,
    deactivate_user,
    invite_user,
    reset_user_credentials,
    set_password_retention,
    set_user_role,
)
from app.accounts.tokens import list_tokens
from app.core.errors import AppError, ConflictError
from app.review.service import release_user_assignments
from app.web.auth import Admin
from app.web.dependencies import DbSession, RowId
from app.web.templating import build_redirect

router = APIRouter(prefix="/admin/people")

FormRole = Annotated[Role, Form()]


def _render_user_list(
    request: Request, db: Session, error: AppError | None = None, name: str = "", role: Role = Role.MODERATOR
) -> Response:
    users, invited_ids = list_users(db), get_invited_user_ids(db)
    return render_form(
        request, "accounts/users.html", error, users=users, invited_ids=invited_ids, name=name, role=role
    )


def _render_user_page(request: Request, db: Session, user_id: int, link_path: str | None = None) -> Response:
    return render_form(
        request,
        "accounts/user.html",
        None,
        user=get_user(db, user_id),
        tokens=list_tokens(db, user_id),
        invited_ids=get_invited_user_ids(db),
        link=link_path and build_absolute_url(request, link_path),
        link_lifetime_days=LINK_LIFETIME_DAYS,
    )


@router.get("")
def show_users(request: Request, actor: Admin, db: DbSession) -> Response:
    return _render_user_list(request, db)


@router.post("")
def create_invitation(request: Request, actor: Admin, db: DbSession, role: FormRole, name: FormText = "") -> Response:
    try:
        link = invite_user(db, name, role, actor.name)
    except AppError as error:
        return _render_user_list(request, db, error, name=name, role=role)
    return _render_user_page(request, db, get_user_by_name(db, name).id, link)


@router.get("/{user_id}")
def show_user(request: Request, actor: Admin, db: DbSession, user_id: RowId) -> Response:
    return _render_user_page(request, db, user_id)


@router.post("/{user_id}/role")
def update_role(actor: Admin, db: DbSession, user_id: RowId, role: FormRole) -> Response:
    user = get_user(db, user_id)
    set_user_role(db, user, role, actor.name)
    if not user.can_review:
        release_user_assignments(db, user.id)
    has_lost_access = user.id == actor.id and role != Role.ADMIN
    return build_redirect(
        "/account" if has_lost_access else f"/admin/people/{user.id}", f"The role of {user.name} is now {role}."
    )


@router.post("/{user_id}/keep-password")
def update_password_retention(actor: Admin, db: DbSession, user_id: RowId, keep: Annotated[bool, Form()]) -> Response:
    user = get_user(db, user_id)
    set_password_retention(db, user, keep, actor.name)
    notice = f"{user.name} {'keeps' if keep else 'does not keep'} a password beside single sign-on."
    return build_redirect(f"/admin/people/{user.id}", notice)


@router.post("/{user_id}/deactivate")
def deactivate_account(actor: Admin, db: DbSession, user_id: RowId) -> Response:
    user = get_user(db, user_id)
    deactivate_user(db, user, actor.name)
    release_user_assignments(db, user.id)
    return build_redirect(
        "/sign-in" if user.id == actor.id else f"/admin/people/{user.id}", f"{user.name} is deactivated."
    )


@router.post("/{user_id}/activate")
def activate_account(actor: Admin, db: DbSession, user_id: RowId) -> Response:
    user = get_user(db, user_id)
    activate_user(db, user, actor.name)
    return build_redirect(f"/admin/people/{user.id}", f"{user.name} is active again.")


@router.post("/{user_id}/reset")
def reset_account(request: Request, actor: Admin, db: DbSession, user_id: RowId) -> Response:
    if user_id == actor.id:  # Losing the link would lock the last admin out.
        raise ConflictError("Change your own password under Account, or ask another admin to reset you.")
    return _render_user_page(request, db, user_id, reset_user_credentials(db, get_user(db, user_id), actor.name))
