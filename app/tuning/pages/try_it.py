"""The Try it page. It stores nothing, so it screens in the web process and calls no language model."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from app.classifier.labels import Lane
from app.core.errors import AppError
from app.core.fields import CleanText
from app.explainer.highlights import compute_highlights
from app.explainer.summary import build_summary, select_flag_to_explain
from app.explanations.schemas import Narrative
from app.explanations.segments import split_into_segments
from app.parsers import MAX_POST_CHARACTERS
from app.screenings.active_model import get_active_model
from app.web.auth import Reviewer
from app.web.templating import render_template

router = APIRouter(prefix="/try")


@router.get("")
def show_form(request: Request, _: Reviewer) -> Response:
    return render_template(request, "tuning/try.html", text="", error=None, verdict=None)


@router.post("")
def screen_text(request: Request, _: Reviewer, text: Annotated[CleanText, Form()] = "") -> Response:
    text = text.replace("\r\n", "\n")  # Browsers send each line break as two characters.
    try:
        return render_template(request, "tuning/try.html", text=text, error=None, **_build_result_context(text))
    except AppError as error:
        return render_template(request, "tuning/try.html", AppError.status, text=text, error=str(error), verdict=None)


def _build_result_context(text: str) -> dict[str, Any]:
    if not text.strip():
        raise AppError("Type or paste a text first.")
    if len(text) > MAX_POST_CHARACTERS:
        raise AppError(f"The text has {len(text):,} characters, and a post may have {MAX_POST_CHARACTERS:,}.")
    classifier = get_active_model()
    verdict = classifier.screen(text)
    highlights = (
        None
        if verdict.lane == Lane.UNREADABLE
        else compute_highlights(classifier, text, select_flag_to_explain(verdict))
    )
    return {
        "verdict": verdict,
        "version": classifier.version,
        "evidence": {
            "stage": "done",
            "segments": split_into_segments(text, highlights),
            "narrative": Narrative(build_summary(text, verdict, highlights), by="built-in"),
        },
    }
