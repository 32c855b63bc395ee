"""Server and worker processes, a load generator, and the invariants that must survive injected faults."""

import os
import random
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from threading import Event, Thread

import httpx2
from sqlalchemy import select

from app.audit.models import LogEntry
from app.audit.verification import verify_log
from app.batches.enums import BatchState
from app.batches.models import Batch
from app.core.db import begin_transaction, is_postgres
from app.posts.models import Post, ScreeningJob
from app.review.models import Case, Decision
from app.screenings.models import Screening
from testkit.processes import CLI_COMMAND, wait_until
from testkit.users import create_user_token, make_user

SAMPLE_TEXTS = (
    "I want to kill myself tonight",
    "You are a worthless idiot and everyone hates you",
    "Lovely weather for a walk",
)


class Cluster:
    """Named server and worker processes. On Postgres each has its own data directory."""

    def __init__(self, directory):
        self.directory, self.commands, self.processes, self.urls = directory, {}, {}, {}

    def add_server(self, name, *options):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.urls[name] = f"http://127.0.0.1:{port}"
        self.commands[name] = ["serve", "--port", str(port), *options]
        self.start(name)

    def add_worker(self, name):
        self.commands[name] = ["worker"]
        self.start(name)

    def start(self, name):
        environment = {"SCREENER_DATA_DIR": str(self.directory / name)} if is_postgres() else {}
        with (self.directory / f"{name}.log").open("a") as log_file:
            command = [*CLI_COMMAND, *self.commands[name]]
            self.processes[name] = subprocess.Popen(
                command, env=os.environ | environment, cwd=self.directory, stderr=log_file
            )

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def wait_until_ready(self):
        def is_ready(url):
            with suppress(httpx2.TransportError):
                return httpx2.get(f"{url}/readyz", trust_env=False).is_success

        wait_until(lambda: all(map(is_ready, self.urls.values())))

    def read_logs(self):
        return "".join(file.read_text() for file in self.directory.glob("*.log"))

    def close(self):
        for name in self.processes:
            self.kill(name)


class LoadGenerator:
    """Threads that submit posts and decide cases over HTTP, and record what the server acknowledged."""

    def __init__(self, urls, moderator_count=2, submit_interval=0.1, decide_interval=0.1, username_prefix=""):
        self.urls, self.intervals = list(urls), {self._submit: submit_interval, self._decide: decide_interval}
        self.posts, self.decisions, self.statuses = {}, [], Counter()
        self._stop = Event()
        self._operations = [(self._submit, create_user_token(make_user("admin", f"{username_prefix}admin")))]
        self._operations += [
            (self._decide, create_user_token(make_user("moderator", f"{username_prefix}moderator-{index}")))
            for index in range(moderator_count)
        ]
        self._sequence = count()

    @contextmanager
    def run(self):
        with ExitStack() as threads:
            for operation, token in self._operations:
                thread = Thread(target=self._run_operation_loop, args=(operation, token))
                thread.start()
                threads.callback(thread.join)
            threads.callback(self._stop.set)
            yield self

    def wait_for_progress(self):
        """Block until a newly submitted post is screened and another case is decided."""
        post_count, decision_count = len(self.posts), len(self.decisions)
        wait_until(lambda: len(self.posts) > post_count and len(self.decisions) > decision_count)
        latest_post_id = max(list(self.posts))
        wait_until(lambda: query_scalar(select(Screening.id).filter_by(post_id=latest_post_id)))

    def _run_operation_loop(self, operation, token):
        headers = {"Authorization": f"Bearer {token}"}
        hooks = {"response": [lambda response: self.statuses.update([response.status_code])]}
        with httpx2.Client(headers=headers, timeout=60, trust_env=False, event_hooks=hooks) as client:
            while not self._stop.wait(random.uniform(0, 2) * self.intervals[operation]):
                with suppress(httpx2.TransportError):
                    operation(client, f"{random.choice(self.urls)}/api/v1")

    def _submit(self, client, api_url):
        sequence_number = next(self._sequence)
        post = {"id": str(sequence_number), "text": SAMPLE_TEXTS[sequence_number % len(SAMPLE_TEXTS)]}
        response = client.post(f"{api_url}/posts", json={"posts": [post]})
        if response.status_code == 202:
            self.posts[response.json()["posts"][0]["case"]] = post["id"]

    def _decide(self, client, api_url):
        claim_response = client.post(f"{api_url}/queue/next")
        if claim_response.status_code == 200:
            case_id = claim_response.json()["case"]
            decision = {"action": "confirm"}  # Removing an urgent flag would add a second review.
            if client.post(f"{api_url}/posts/{case_id}/decisions", json=decision).status_code == 201:
                self.decisions.append(case_id)


def query_scalar(query):
    with begin_transaction() as db:
        return db.scalar(query)


def is_pipeline_idle():
    return not query_scalar(select(Batch.id).filter_by(state=BatchState.READING)) and not query_scalar(
        select(ScreeningJob.post_id).limit(1)
    )


def assert_no_data_loss(load_generator):
    wait_until(is_pipeline_idle, timeout=180)
    with begin_transaction() as db:
        stored_posts = dict(db.execute(select(Post.id, Post.external_id)).all())
        screening_counts = Counter(db.scalars(select(Screening.post_id)))
        flagged_ids = set(db.scalars(select(Screening.post_id).where(Screening.lane != "clear")))
        case_ids = set(db.scalars(select(Case.id)))
        decision_counts = Counter(db.scalars(select(Decision.case_id)))
        audit_counts = Counter(db.scalars(select(LogEntry.case_id).filter_by(event="decision")))
    assert load_generator.posts and load_generator.decisions
    assert load_generator.posts.items() <= stored_posts.items(), "An acknowledged post is missing."
    assert screening_counts == Counter(stored_posts.keys()), "A post does not have exactly one screening."
    assert case_ids == flagged_ids, "A flagged post has no case."
    assert audit_counts == decision_counts and set(audit_counts.values()) == {1}, (
        "A decision is not logged exactly once."
    )
    assert Counter(load_generator.decisions) <= audit_counts, "An acknowledged decision is missing."
    assert verify_log().failure is None
