"""Seeds the demo's database. The sample posts are uploaded, screened and explained as real ones are."""

import csv
import io
from datetime import timedelta
from pathlib import Path

import orjson
from sqlalchemy import select

from app.accounts.permissions import Role
from app.accounts.queries import find_user
from app.accounts.service import add_user, create_sign_in_link
from app.audit.service import CLI_ACTOR_NAME
from app.batches.models import Batch
from app.batches.tasks import submit_batch
from app.core.clock import get_utc_now
from app.core.db import begin_transaction
from app.core.jobs import JobType
from app.demo.history import DEMO_SOURCE, simulate_history
from app.parsers import ParseOptions
from app.worker.drain import drain_jobs

SAMPLE_POSTS_PATH = Path(__file__).with_name("posts.csv")
DEMO_ROLES = (Role.ADMIN, Role.MODERATOR, Role.AUDITOR)


def seed_demo() -> None:
    """Add the history and the sample posts unless they exist, so that decisions survive a restart."""
    with begin_transaction() as db:
        has_history = find_user(db, Role.ADMIN.value) is not None
        has_samples = db.scalar(select(Batch.id).limit(1)) is not None
    if not has_history:
        simulate_history()
    if not has_samples:
        submit_batch(
            Role.ADMIN, io.BytesIO(_build_sample_file()), "sample-forum.jsonl", ParseOptions(source=DEMO_SOURCE)
        )
    drain_jobs(JobType.READ_BATCH, JobType.SCORE_BATCH, JobType.HIGHLIGHT)


def _build_sample_file() -> bytes:
    """Return the sample posts as JSON Lines, dated four minutes apart and ending now."""
    with SAMPLE_POSTS_PATH.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return b"\n".join(
        orjson.dumps(row | {"id": number, "created_at": get_utc_now() - timedelta(minutes=4 * (len(rows) - number))})
        for number, row in enumerate(rows, 1)
    )


def create_demo_sign_in_links() -> dict[str, str]:
    """Map each role to a one-time sign-in path. The accounts are named after their roles, and have no password."""
    links = {}
    with begin_transaction() as db:
        for role in DEMO_ROLES:
            user = find_user(db, role.value)
            actor = user.as_actor() if user else add_user(db, role.value, role, None, CLI_ACTOR_NAME)
            links[role.value] = create_sign_in_link(db, actor)
    return links
