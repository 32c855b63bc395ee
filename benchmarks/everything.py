"""Times every page, the daily forms, every API route and the database's commands, on a seeded database.

Each run adds a column to the file in `--results`, and prints the table so far, in milliseconds.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from uuid import uuid4

import httpx2
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from app.core.db import begin_transaction, get_engine
from app.main import create_app
from app.review.models import Case
from benchmarks.common import (
    PREFIX,
    compute_percentile,
    create_argument_parser,
    measure_latencies_ms,
    print_table,
    serve,
    use_temporary_installation,
)
from benchmarks.seed import SMALL_BATCH_ID, seed_database
from testkit.users import make_user

Trial = tuple[str, Callable[[], object]]

# These need a one-time key or another server, or scale with the log, which benchmarks/log.py measures.
EXCLUDED_PATH_PREFIXES = (
    "/sign-in/",
    "/welcome/",
    "/metrics",
    "/log/export",
    "/api/v1/audit/",
    "/admin/webhooks/",
    "/admin/model/refits/",
)
QUERIES = {"/admin/privacy/posts": {"case": 11}}


def build_upload() -> dict[str, tuple[str, str]]:
    return {"file": ("posts.csv", "text\n" + "".join(f"Post {uuid4()}\n" for _ in range(100)))}


def iter_read_trials(pages: httpx2.Client, api: httpx2.Client, case: int, admin_id: int) -> Iterator[Trial]:
    """Yield a trial for every GET route, so that a new page is measured automatically."""
    values = {"case": case, "case_id": case, "batch": SMALL_BATCH_ID, "batch_id": SMALL_BATCH_ID, "user_id": admin_id}
    values |= {"number": 1, "file_format": "csv", "name": "posts"}
    for route in iter_route_contexts(create_app().routes):
        if "GET" in (route.methods or ()) and not route.path.startswith(EXCLUDED_PATH_PREFIXES):
            client = api if route.path.startswith("/api/") else pages
            yield f"GET {route.path}", partial(client.get, route.path.format(**values), params=QUERIES.get(route.path))


def iter_write_trials(pages: httpx2.Client, api: httpx2.Client, cases: list[int]) -> Iterator[Trial]:
    """Yield the writes in dependency order. A form's time includes the page that it redirects to."""

    def build_trial(client: httpx2.Client, route: str, ids: list[int] = cases, **body: object) -> Trial:
        method, path = route.split()
        id_iterator = iter(ids)
        return route, lambda: client.request(method, re.sub(r"\{\w+\}", str(next(id_iterator)), path), **body)

    def submit_post() -> httpx2.Response:
        names.append(name := uuid4().hex)
        post = {"text": f"Post {name}", "source": "bench", "id": name, "author": name}
        return api.post("/api/v1/posts", json={"posts": [post]})

    def erase_latest(target: str, key: str) -> httpx2.Response:
        return api.post(f"/api/v1/privacy/erase-{target}", json={"source": "bench", key: names.pop()})

    def decide_and_undo() -> httpx2.Response:
        api.post(f"/api/v1/posts/{cases[0]}/decisions", json={"action": "dismiss"})
        return api.post("/api/v1/queue/undo", json={})

    def upload_batch() -> httpx2.Response:
        batches.append((response := api.post("/api/v1/batches", files=build_upload())).json()["batch"])
        return response

    names, batches = [], []
    confirm = {"action": "recategorize", "label": "suicide"}
    yield "POST /try", lambda: pages.post("/try", data={"text": f"I am tired of everything, {uuid4().hex[:6]} too."})
    yield "POST /api/v1/posts", submit_post
    yield "POST /api/v1/privacy/erase-post", partial(erase_latest, "post", "id")
    yield "POST /api/v1/posts", submit_post
    yield "POST /api/v1/privacy/erase-author", partial(erase_latest, "author", "author")
    yield "POST /api/v1/queue/next", partial(api.post, "/api/v1/queue/next")
    yield build_trial(api, "POST /api/v1/posts/{case}/notes", json={"note": "Seen."})
    yield build_trial(api, "POST /api/v1/posts/{case}/skip")
    yield "POST /api/v1/queue/undo, with its decision", decide_and_undo
    yield build_trial(api, "POST /api/v1/posts/{case}/decisions", json=confirm)
    yield build_trial(api, "POST /api/v1/posts/{case}/follow-up", json={"outcome": "contacted"})
    yield build_trial(api, "POST /api/v1/posts/{case}/reopen", json={})
    yield build_trial(api, "POST /api/v1/posts/{case}/escalate", json={})
    yield build_trial(pages, "POST /cases/{case_id}/hand-back")
    yield build_trial(pages, "POST /cases/{case_id}/note", data={"note": "Seen."})
    yield build_trial(pages, "POST /cases/{case_id}/hold")
    yield build_trial(pages, "POST /cases/{case_id}/lift-hold")
    yield build_trial(api, "POST /api/v1/posts/{case}/flag", [case + 3 for case in cases], json={})
    yield "POST /batches", lambda: pages.post("/batches", files=build_upload())
    yield "POST /api/v1/batches", upload_batch
    yield build_trial(api, "POST /api/v1/batches/{batch}/cancel", batches)
    yield build_trial(api, "DELETE /api/v1/batches/{batch}", batches)
    yield build_trial(api, "PUT /api/v1/privacy/retention", json={"cleared_days": None, "decided_days": None})
    yield build_trial(api, "POST /api/v1/privacy/export-author", json={"source": "forum", "author": "author-77"})
    yield build_trial(api, "DELETE /api/v1/posts/{case}", [case + 4 for case in cases])


def iter_command_trials(directory: Path) -> Iterator[Trial]:
    def build_command(*arguments: object) -> Callable[[], object]:
        command = [sys.executable, "-m", "app", *map(str, arguments)]
        return partial(subprocess.run, command, cwd=directory, check=True, capture_output=True)

    (posts := directory / "posts.csv").write_text(build_upload()["file"][1])
    yield "screener import, 100 posts", build_command("import", posts)
    yield "screener user list", build_command("user", "list")
    yield "screener token create", build_command("token", "create", f"{PREFIX}admin")
    yield "screener privacy export-author", build_command("privacy", "export-author", "author-77", "--source", "forum")
    yield "screener database backup", build_command("database", "backup", directory / "backup.db")


def call_or_exit(call: Callable[[], httpx2.Response]) -> None:
    response = call()
    if response.is_error:
        sys.exit(f"{response.request.method} {response.url.path}: {response.status_code} {response.text[:300]}")


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--posts", type=int, default=1_000_000)
    parser.add_argument("--times", type=int, default=20, help="Requests for each row. A command runs once.")
    parser.add_argument("--results", type=Path, required=True)
    options = parser.parse_args()
    with use_temporary_installation(options.database_url) as directory:
        seed_database(options.posts)
        with begin_transaction() as db:
            untouched = select(Case.id).filter_by(status="open", lane="review", round=1, claimed_by=None)
            cases = db.scalars(
                untouched.where(Case.id % 10 == 1).order_by(Case.id.desc()).limit(options.times + 2)
            ).all()
        with serve() as server:
            pages, api = server.create_page_client("admin"), server.create_api_client("admin")
            admin_id = make_user("admin", f"{PREFIX}admin").id
            column = {
                name: compute_percentile(measure_latencies_ms(partial(call_or_exit, call), options.times), 95)
                for name, call in chain(
                    iter_read_trials(pages, api, cases[0], admin_id), iter_write_trials(pages, api, cases[1:])
                )
            }
        column |= {name: measure_latencies_ms(call, 1, warm_up=0)[0] for name, call in iter_command_trials(directory)}
        title = f"{get_engine().dialect.name}, {options.posts:,}"
    results = (json.loads(options.results.read_text()) if options.results.exists() else {}) | {title: column}
    options.results.write_text(json.dumps(results))
    print_table(
        ["", *results], [[f"`{name}`", *(f"{result[name]:,.0f}" for result in results.values())] for name in column]
    )


if __name__ == "__main__":
    main()
