"""The preferences page: theme, blur and opt-outs."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from app.review.coverage import Theme, save_preferences
from app.review.pages.navigation import redirect_to, render_review_page
from app.web.auth import Reviewer
from app.web.dependencies import DbSession

router = APIRouter()


@router.get("/preferences")
def show_preferences(request: Request, db: DbSession, actor: Reviewer) -> Response:
    return render_review_page(request, db, actor, "preferences")


@router.post("/preferences")
def update_preferences(
    request: Request,
    db: DbSession,
    actor: Reviewer,
    theme: Annotated[Theme, Form()],
    avoided: Annotated[list[str], Form(default_factory=list)],
    blur: Annotated[bool, Form()] = False,
) -> Response:
    save_preferences(db, actor, theme, blur, avoided)
    return redirect_to(request, "/preferences", "Your preferences are saved.")
