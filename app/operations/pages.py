"""The alarm banner, health checks and Prometheus metrics."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from app.accounts.secrets import compare_secrets
from app.core.errors import UnauthenticatedError
from app.core.settings import get_settings
from app.operations.alarms import list_active_alarms, list_admin_notices
from app.operations.metrics import render_metrics
from app.operations.readiness import check_storage
from app.web.auth import PUBLIC_ACCESS, Admin
from app.web.dependencies import DbSession
from app.web.templating import render_template

router = APIRouter()


def _get_server_start_time(request: Request) -> datetime | None:
    """Return the time that `run_server` recorded, or None if another ASGI server runs the app."""
    return getattr(request.app.state, "started_at", None)


@router.get("/admin/alarms")
def show_alarm_banner(request: Request, _: Admin, db: DbSession) -> Response:
    alarms = list_active_alarms(db, _get_server_start_time(request)) + list_admin_notices(db)
    return render_template(request, "operations/alarms.html", alarms=alarms)


@router.get("/healthz", dependencies=[PUBLIC_ACCESS])
async def check_liveness() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz", dependencies=[PUBLIC_ACCESS])
def check_readiness(db: DbSession) -> dict[str, str]:
    check_storage(db)
    return {"status": "ready"}


@router.get("/metrics", dependencies=[PUBLIC_ACCESS])
def show_metrics(request: Request, db: DbSession, authorization: Annotated[str, Header()] = "") -> Response:
    """The token is separate from the accounts' tokens, so that a scraper has no access to posts."""
    token = get_settings().metrics_token
    if token is None or not compare_secrets(authorization, f"Bearer {token.get_secret_value()}"):
        raise UnauthenticatedError("Set SCREENER_METRICS_TOKEN, and send it as `Authorization: Bearer TOKEN`.")
    return Response(render_metrics(db, _get_server_start_time(request)), media_type=CONTENT_TYPE_LATEST)
