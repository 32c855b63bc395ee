"""Measures exporting, verifying and browsing a large audit log, in which nearly half the entries are decisions.

A database that already has entries is not seeded again, so seeding and measuring can be separate runs.
"""

import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from itertools import batched, islice
from pathlib import Path

from sqlalchemy import insert, text

from app.audit.chain import GENESIS_HASH, compute_post_digest
from app.audit.enums import AuditEvent
from app.audit.models import LogHead
from app.audit.queries import get_log_head
from app.audit.service import PendingEntry, build_entry, store_entries
from app.classifier.labels import FLAGS, LABELS, SIGNALS
from app.core.clock import format_timestamp, get_utc_now
from app.core.db import begin_transaction, get_engine, is_postgres
from app.posts.models import Post
from benchmarks.common import (
    compute_percentile,
    create_argument_parser,
    get_peak_memory_mb,
    measure_latencies_ms,
    print_table,
    serve,
    use_temporary_installation,
)

DAYS = 365
SENTENCE = "I have been trying to keep it together at work, but the nights are long and I feel so tired of it. "
# The child process reports its own peak memory, because its ru_maxrss would include that of this process.
MEASURED_CLI_SCRIPT = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from app.cli import main
main()
"""


def _build_post_fields(case_id: int) -> tuple[str, str, str, str]:
    """Return the source, external id, author and text."""
    return "forum", str(case_id), f"author-{case_id % 50_000}", f"{SENTENCE * 3}{case_id}"


def _iter_pending_entries() -> Iterator[PendingEntry]:
    """Yield a view and a decision for each case, and other events for every 20th. One moderator has 30% of them."""
    rng = random.Random(1)
    for case_id in range(1, sys.maxsize):
        actor_name = f"moderator-{0 if rng.random() < 0.3 else rng.randrange(1, 40)}"
        flag, batch_id = rng.choice((*FLAGS, *["suicide"] * 5)), rng.choice((None, 1, 1, 2 + case_id // 5000))
        action = rng.choice(("confirm", "confirm", "confirm", "dismiss", "dismiss", "recategorize"))
        details = {
            "decision": case_id,
            "label": flag,
            "lane": "review",
            "reason": "model",
            "live": True,
            "case_round": 1,
            "model_version": "minilm-3f9a1c2b",
            "bulk": None,
            "seconds_to_decide": rng.randrange(900) / 10,
            "seconds_waited": round(rng.lognormvariate(7, 2), 1),
        }
        erasable = {
            "label": flag,
            "scores": {label: round(rng.random() / 5, 4) for label in LABELS},
            "signals": {signal: round(rng.random() / 5, 4) for signal in SIGNALS},
            "risk": 0.12,
            "abuse": 0.01,
            "confidence": 0.91,
            "imminent": False,
            "other_flags": [],
            "narrative": SENTENCE * 2,
            "narrative_by": "built-in",
            "highlights": [{"start": start, "end": start + 5, "weight": 0.21, "text": "tired"} for start in range(4)],
            "post_digest": compute_post_digest(_build_post_fields(case_id)),
        }
        if case_id % 3 == 0:
            erasable["note"] = "Rang them, no answer."
        yield PendingEntry(AuditEvent.CASE_VIEW, actor_name, case_id, None, flag, batch_id, {}, {})
        yield PendingEntry(AuditEvent.DECISION, actor_name, case_id, action, flag, batch_id, details, erasable)
        if case_id % 20 == 0:
            duration = {"seconds_to_follow_up": case_id}
            yield PendingEntry(
                AuditEvent.FOLLOW_UP, actor_name, case_id, "contacted", "suicide", batch_id, duration, {}
            )
            yield PendingEntry(AuditEvent.SEARCH, actor_name, None, None, None, None, {}, {"words": "long nights"})
            yield PendingEntry(AuditEvent.SIGN_IN, actor_name, None, None, None, None, {"with": "password"}, {})


def seed_log(entry_count: int) -> None:
    start_time, last_hash = get_utc_now() - timedelta(days=DAYS), GENESIS_HASH
    for chunk in batched(enumerate(islice(_iter_pending_entries(), entry_count), 1), 10_000, strict=False):
        entries = []
        for number, pending_entry in chunk:
            timestamp = format_timestamp(start_time + timedelta(days=DAYS * number / entry_count))
            entries.append(build_entry(last_hash, number, timestamp, pending_entry, pending_entry.erasable))
            last_hash = entries[-1].hash
        column_names = ("id", "fingerprint", "source", "external_id", "author", "text")
        posts = [
            dict(zip(column_names, (case_id, b"%d" % case_id, *_build_post_fields(case_id)), strict=True))
            for entry in entries
            if entry.event == AuditEvent.DECISION and (case_id := entry.case_id)
        ]
        with begin_transaction() as db:
            db.connection().execute(insert(Post), posts)
            store_entries(db, entries)
    with begin_transaction() as db:
        db.add(LogHead(id=1, entry=entry_count, hash=last_hash))
    if is_postgres():  # Autovacuum would have run during a real year.
        with get_engine().connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("VACUUM ANALYZE"))


def measure_command(directory: Path, command_line: str, output_name: str = "output") -> tuple[str, float, int]:
    start_time = time.perf_counter()
    with (directory / output_name).open("wb") as file:
        command = [sys.executable, "-c", MEASURED_CLI_SCRIPT, *command_line.split()]
        result = subprocess.run(command, cwd=directory, stdout=file, stderr=subprocess.PIPE, text=True, check=True)
    peak_mb = int(re.search(r"VmHWM:\s*(\d+)", result.stderr)[1]) // 1024
    return f"`{command_line}`", time.perf_counter() - start_time, peak_mb


def measure_commands(directory: Path) -> Iterator[tuple[str, float, int]]:
    yield measure_command(directory, "audit export --format csv")
    yield measure_command(directory, "audit export --format jsonl", "log.jsonl")
    yield measure_command(directory, "audit verify")
    yield measure_command(directory, "audit verify log.jsonl")
    with serve() as server, server.create_api_client("auditor") as client:
        start_time = time.perf_counter()
        with client.stream("GET", "/api/v1/audit/export?format=csv") as response:
            for _ in response.raise_for_status().iter_raw():
                pass
        yield "CSV over the API", time.perf_counter() - start_time, round(get_peak_memory_mb(server.pid))


def measure_pages(entry_count: int) -> Iterator[tuple[str, float, float]]:
    first_day, last_day = ((get_utc_now() - timedelta(days=days)).date() for days in (300, 200))
    paths_by_title = {
        "The newest entries": "/log",
        "A page in the middle": f"/log?older_than={entry_count // 2}",
        "A moderator, in a period": f"/log?moderator=moderator-7&from={first_day}&until={last_day}",
        "A case": f"/log?case={entry_count // 4}",
        "Four filters": "/log?moderator=moderator-7&action=recategorize&flag=stress&batch=1",
        "A common filter and a rare one": "/log?moderator=moderator-0&event=export",
        "Two common filters with no entry in common": "/log?event=case_view&action=confirm",
        "An entry": f"/log/{entry_count // 2}",
        "The report for 30 days": "/log/report",
        "The report for a year": f"/log/report?from={(get_utc_now() - timedelta(days=DAYS)).date()}",
    }
    with serve() as server, server.create_page_client("auditor") as client:
        for title, path in paths_by_title.items():
            durations = measure_latencies_ms(lambda path=path: client.get(path).raise_for_status(), 20)
            yield title, compute_percentile(durations, 50), compute_percentile(durations, 95)


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--only", choices=("fill", "commands", "pages"))
    options = parser.parse_args()
    with use_temporary_installation(options.database_url) as directory:
        with begin_transaction() as db:
            is_empty = not get_log_head(db)[0]
        if is_empty:
            seed_log(options.entries)
        if options.only in (None, "commands"):
            print_table(("Command", "Seconds", "Peak MB"), measure_commands(directory))
        if options.only in (None, "pages"):
            print_table(("Page", "Median ms", "95th percentile ms"), measure_pages(options.entries))


if __name__ == "__main__":
    main()
