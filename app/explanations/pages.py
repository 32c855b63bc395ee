"""The admin's page for explanations: the language model's state, a test of it, and the workers."""

import time

from fastapi import APIRouter, Request, Response
from sqlalchemy import func, select

from app.core.db import begin_transaction
from app.core.heartbeats import list_running_workers
from app.core.settings import get_settings
from app.explainer.llm_client import LlmError
from app.explainer.narrative import SAMPLE_POST, generate_sample_narrative
from app.explanations.circuit_breaker import get_endpoint_state, record_llm_result
from app.explanations.models import ExplanationJob
from app.web.auth import Admin
from app.web.templating import render_template

router = APIRouter(prefix="/admin/explanations")


@router.get("")
def show_explanations(request: Request, _admin: Admin) -> Response:
    return _render_page(request)


@router.post("")
def run_endpoint_test(request: Request, _admin: Admin) -> Response:
    """A response also closes the circuit breaker, so pending narratives resume at once."""
    start_time = time.monotonic()
    narrative = test_error = None
    try:
        narrative = generate_sample_narrative()
    except LlmError as error:
        test_error = error
    with begin_transaction() as db:
        record_llm_result(db, test_error)
    return _render_page(
        request, {"narrative": narrative, "error": test_error, "seconds": time.monotonic() - start_time}
    )


def _render_page(request: Request, test_result: dict[str, object] | None = None) -> Response:
    url = get_settings().llm_base_url
    with begin_transaction() as db:
        job_counts = dict(
            db.execute(select(ExplanationJob.highlighted, func.count()).group_by(ExplanationJob.highlighted)).all()
        )
        return render_template(
            request,
            "explanations/admin.html",
            # Omits the credentials and the query, which can hold a key.
            address=url and f"{url.scheme}://{url.host}:{url.port}{url.path}",
            model=get_settings().llm_model,
            endpoint=get_endpoint_state(db),
            awaiting_highlights=job_counts.get(False, 0),
            awaiting_narrative=job_counts.get(True, 0),
            workers=list_running_workers(db),
            sample_post=SAMPLE_POST,
            test_result=test_result,
        )
