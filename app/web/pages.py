"""The start page and the API reference."""

from fastapi import APIRouter, Request, Response

from app.accounts.permissions import Permission
from app.web.auth import PUBLIC_ACCESS, CurrentUser
from app.web.templating import build_redirect, render_template

router = APIRouter()


@router.get("/")
def redirect_to_start_page(actor: CurrentUser) -> Response:
    return build_redirect("/queue" if actor.can(Permission.REVIEW) else "/log")


@router.get("/docs", dependencies=[PUBLIC_ACCESS])
def show_api_reference(request: Request) -> Response:
    """Serve Swagger UI. It is public, because an integrator has a token but no account, and it contains no data."""
    return render_template(request, "web/reference.html")
