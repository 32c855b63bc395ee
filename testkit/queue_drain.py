"""Concurrent moderators that empty the queue over HTTP, and a consistency check of the result."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import httpx2
from sqlalchemy import select

from app.audit.enums import AuditEvent
from app.audit.models import LogEntry
from app.core.db import begin_transaction
from app.parsers import IncomingPost
from app.posts.service import store_posts
from app.review.cases.service import open_cases
from app.review.models import Decision
from app.screenings.service import store_screenings
from testkit.posts import make_verdict

DECISION_BODIES = ({"action": "confirm"}, {"action": "dismiss"}, {"action": "recategorize", "label": "stress"})


@dataclass
class DrainResult:
    """Claims, decisions, unexpected status codes and latencies, as seen by the clients."""

    claimed: list[int] = field(default_factory=list)
    decided: list[tuple[int, str]] = field(default_factory=list)
    unexpected: list[int] = field(default_factory=list)
    milliseconds: list[float] = field(default_factory=list)


def seed_cases(count: int) -> list[int]:
    ids = []
    for start in range(0, count, 500):
        numbers = range(start, min(count, start + 500))
        with begin_transaction() as db:
            stored = store_posts(db, [IncomingPost(f"Post {number}", id=str(number)) for number in numbers])
            verdicts = {post.case: make_verdict("review" if post.case % 5 else "urgent") for post in stored}
            ids += [case.id for case in open_cases(db, store_screenings(db, "benchmark", verdicts))]
    return ids


def run_moderator(client: httpx2.Client, result: DrainResult, seed: int) -> None:
    """Claim and decide cases until the queue is empty. One decision in ten is sent twice."""
    rng = random.Random(seed)
    while True:
        started_at = time.perf_counter()
        response = client.post("/api/v1/queue/next")
        if response.status_code != 200:
            result.unexpected += [] if response.status_code == 204 else [response.status_code]
            return
        case_id = response.json()["case"]
        # Urgent cases are confirmed, because any other decision leads to a second claim, for the second review.
        decision_body = DECISION_BODIES[0] if response.json()["lane"] == "urgent" else rng.choice(DECISION_BODIES)
        result.claimed.append(case_id)
        for expected in (201, 409) if rng.random() < 0.1 else (201,):
            status = client.post(f"/api/v1/posts/{case_id}/decisions", json=decision_body).status_code
            if status == 201:
                result.decided.append((case_id, decision_body["action"]))
            if status != expected:
                result.unexpected.append(status)
                return
        result.milliseconds.append((time.perf_counter() - started_at) * 1000)


def drain_queue(clients: Sequence[httpx2.Client]) -> DrainResult:
    result = DrainResult()
    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(run_moderator, clients, [result] * len(clients), range(len(clients))))
    return result


def count_violations(cases: Sequence[int], result: DrainResult, client: httpx2.Client) -> dict[str, int]:
    """Compare the acknowledged decisions with the decisions table, the audit log and the statistics."""
    with begin_transaction() as db:
        stored = db.execute(select(Decision.case_id, Decision.action)).all()
        logged = db.execute(select(LogEntry.case_id, LogEntry.action).filter_by(event=AuditEvent.DECISION)).all()
    acknowledged = Counter(result.decided)
    persisted = [Counter(map(tuple, rows)) for rows in (stored, logged)]
    stats = client.get("/api/v1/stats").json()
    return {
        "Double claims": len(result.claimed) - len(set(result.claimed)),
        "Undecided": len(set(cases) - {case for case, _ in acknowledged}),
        "Lost or extra decisions": sum(
            (acknowledged - counts).total() + (counts - acknowledged).total() for counts in persisted
        ),
        "Miscounted": abs(stats["decided"] - len(cases)) + sum(stats["waiting"].values()),
        "Errors": len(result.unexpected),
    }
