"""Prometheus metrics. All except the response times come from the database, and are equal on every web process."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.audit.models import LogEntry
from app.batches.enums import BatchState
from app.batches.models import Batch
from app.classifier.labels import FLAGS, QUEUE_LANES, Lane
from app.core.clock import get_utc_now
from app.core.db import get_max_id
from app.core.heartbeats import list_running_workers
from app.explanations.models import ExplanationJob, LlmEndpointState
from app.notifications.models import Contact, Delivery, Webhook
from app.operations.alarms import list_active_alarms
from app.posts.models import Post, ScreeningJob
from app.posts.queries import get_oldest_unscreened_at
from app.review.cases.queries import IS_POSSIBLE_RISK
from app.review.enums import CaseStatus
from app.review.models import Case, Decision
from app.review.queue.counts import get_case_totals
from app.screenings.models import Screening

_response_seconds = Histogram(
    "screener_reply_seconds",
    "Time to the start of this process's responses.",
    ["status"],
    buckets=(0.01, 0.05, 0.1, 0.3, 1, 5),
    registry=None,
)


@dataclass(frozen=True, slots=True)
class _StaticCollector:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def render_metrics(db: Session, server_started_at: datetime | None) -> bytes:
    metrics = [
        *_iter_queue_metrics(db),
        *_iter_backlog_metrics(db),
        *_iter_id_counters(db),
        GaugeMetricFamily("screener_workers", "Workers that are running.", len(list_running_workers(db))),
        GaugeMetricFamily("screener_alarms", "Active alarms.", len(list_active_alarms(db, server_started_at))),
        *_response_seconds.collect(),
    ]
    return generate_latest(_StaticCollector(metrics))


def _iter_queue_metrics(db: Session) -> Iterator[Metric]:
    totals = get_case_totals(db)
    by_lane = GaugeMetricFamily("screener_waiting_cases", "Open cases.", labels=["lane"])
    longest_wait = GaugeMetricFamily("screener_oldest_wait_seconds", "Longest wait of a live case.", labels=["lane"])
    for lane in QUEUE_LANES:
        by_lane.add_metric([lane], totals.waiting[lane])
        longest_wait.add_metric([lane], _get_longest_wait_seconds(db, Case.lane == lane))
    by_flag = GaugeMetricFamily("screener_waiting_cases_by_flag", "Open cases, by main flag.", labels=["flag"])
    for flag in sorted({*FLAGS, *filter(None, totals.waiting_by_flag)}):
        by_flag.add_metric([flag], totals.waiting_by_flag[flag])
    yield from (by_lane, longest_wait, by_flag)

    imminent_cases = select(func.count()).where(
        Case.lane == Lane.URGENT, Case.live, Case.status == CaseStatus.OPEN, Case.is_imminent
    )
    for name, description, value in (
        ("waiting_imminent_cases", "Open live cases with imminent risk.", db.scalar(imminent_cases)),
        ("waiting_possible_risks", "Open possible suicide risks.", totals.possible_risks.total()),
        (
            "oldest_possible_risk_wait_seconds",
            "Longest wait of a live possible suicide risk.",
            _get_longest_wait_seconds(db, IS_POSSIBLE_RISK),
        ),
        (
            "oldest_unscreened_seconds",
            "Longest wait of a live post for screening.",
            _compute_seconds_since(get_oldest_unscreened_at(db, is_live=True)),
        ),
    ):
        yield GaugeMetricFamily(f"screener_{name}", description, value)


def _get_longest_wait_seconds(db: Session, condition: ColumnElement[bool]) -> float:
    oldest = select(func.min(Case.opened_at)).filter_by(live=True, status=CaseStatus.OPEN).where(condition)
    return _compute_seconds_since(db.scalar(oldest))


def _compute_seconds_since(timestamp: datetime | None) -> float:
    return max(0, (get_utc_now() - timestamp).total_seconds()) if timestamp else 0


def _iter_backlog_metrics(db: Session) -> Iterator[Metric]:
    count = select(func.count())
    deliveries = count.select_from(Delivery).where(Delivery.webhook_id.in_(select(Webhook.id)))
    llm_failures = select(func.max(LlmEndpointState.failures)).where(LlmEndpointState.paused_until > get_utc_now())
    for name, description, statement in (
        ("unscreened_posts", "Posts that await screening.", count.select_from(ScreeningJob)),
        ("unexplained_cases", "Cases that await highlights or a narrative.", count.select_from(ExplanationJob)),
        ("pending_deliveries", "Webhook events that await delivery.", deliveries.where(Delivery.state == "pending")),
        ("failed_deliveries", "Webhook events that are not retried.", deliveries.where(Delivery.state == "failed")),
        ("failed_batches", "Batches that were not read to their end.", count.where(Batch.state == BatchState.FAILED)),
        ("failing_contacts", "Contacts whose last alert was not accepted.", count.where(Contact.failed)),
        ("llm_failures", "Consecutive failures of a language model endpoint that is paused.", llm_failures),
    ):
        yield GaugeMetricFamily(f"screener_{name}", description, db.scalar(statement) or 0)


def _iter_id_counters(db: Session) -> Iterator[Metric]:
    """Yield the largest ids, which are cheap to read. They suit `rate()`, though a duplicate can use an id too."""
    for name, id_column in (
        ("posts", Post.id),
        ("screenings", Screening.id),
        ("decisions", Decision.id),
        ("log_entries", LogEntry.entry),
    ):
        yield CounterMetricFamily(f"screener_{name}", f"The largest id among {name}.", get_max_id(db, id_column))


class ResponseTimeMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started_at = time.perf_counter()

        async def send_and_observe(message: Message) -> None:
            if message["type"] == "http.response.start":
                _response_seconds.labels(f"{message['status'] // 100}xx").observe(time.perf_counter() - started_at)
            await send(message)

        try:
            await self.app(scope, receive, send_and_observe)
        except Exception:
            _response_seconds.labels("5xx").observe(time.perf_counter() - started_at)
            raise
