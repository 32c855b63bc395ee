"""Times the moderator's pages over HTTP, on a database filled by `benchmarks.seed`. Fails if a target is missed."""

import re
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from html import unescape

import httpx2

from app.core.clock import get_utc_now
from app.core.db import get_engine
from benchmarks.common import (
    compute_percentile,
    create_argument_parser,
    measure_latencies_ms,
    print_table,
    serve,
    use_temporary_installation,
)
from benchmarks.seed import (
    COMMON_FLAG,
    LARGE_GROUP_ID,
    PROLIFIC_AUTHOR,
    RARE_FLAG,
    SMALL_BATCH_ID,
    generate_word,
    seed_database,
)

LIST_MS, DECISION_MS, SEARCH_MS = 50, 100, 300


def format_past_date(days_ago: int) -> str:
    return (get_utc_now() - timedelta(days=days_ago)).date().isoformat()


FILTERS = {
    "No filter": {},
    "Review lane, led by a large group": {"lane": "review"},
    "Last lane": {"lane": "unreadable"},
    "Suicide risk, as any flag": {"flag": "suicide"},
    "Common flag": {"flag": COMMON_FLAG},
    "Rare flag": {"flag": RARE_FLAG},
    "Flag with no cases": {"flag": "bipolar"},
    "Large batch": {"batch": 7},
    "Large batch and lane": {"batch": 7, "lane": "review"},
    "Small batch": {"batch": SMALL_BATCH_ID},
    "Prolific author": {"author": PROLIFIC_AUTHOR},
    "Occasional author": {"author": "author-77"},
    "Two months": {"from": format_past_date(60)},
    "One day": {"from": format_past_date(5), "until": format_past_date(5)},
    "Dates with no posts": {"until": "2001-01-01"},
    "Lane, flag, batch and date": {"lane": "review", "flag": "stress", "batch": 3, "from": format_past_date(85)},
    "Deep page": {"after": f"{3 * 10**16}_1"},
    "Large group": {"similar": LARGE_GROUP_ID},
    "Escalated": {"status": "any", "escalated": "true"},
    "Decided": {"status": "decided"},
    "Decided, rare flag": {"status": "decided", "flag": RARE_FLAG},
    "Cleared": {"status": "cleared"},
    "Cleared, one day": {"status": "cleared", "from": format_past_date(50), "until": format_past_date(50)},
    "Cleared, prolific author": {"status": "cleared", "author": PROLIFIC_AUTHOR},
}
SEARCHES = {
    "Commonest word": generate_word(0),
    "Word in 1 post in 40": generate_word(100),
    "Word in 1 post in 80": generate_word(200),
    "Rare word": generate_word(5000),
    "Absent word": "zzzz",
    "Two words": f"{generate_word(10)} {generate_word(30)}",
    "Phrase of common words": f'"{generate_word(4)} {generate_word(5)}"',
    "Stem": generate_word(100)[:3] + "*",
}


def get_page(client: httpx2.Client, path: str, **params: object) -> httpx2.Response:
    return client.get(path, params=params).raise_for_status()


def create_decision_callable(client: httpx2.Client, **filter_params: object) -> Callable[[], None]:
    """Return a function that submits the Dismiss form of a case page, and loads the page of the next case."""
    page = get_page(client, "/queue/next", **filter_params).text

    def dismiss_case() -> None:
        nonlocal page
        form_url = re.search(r'"(/cases/\d+/decide/dismiss[^"]*)"', page)[1]
        case_round = re.search(r'name="round" value="(\d+)"', page)[1]
        page = client.post(unescape(form_url), data={"round": case_round}).raise_for_status().text
        assert form_url not in page

    return dismiss_case


def iter_trials(client: httpx2.Client) -> Iterator[tuple[str, int, Callable[[], object]]]:
    for name, params in FILTERS.items():
        yield f"Queue: {name}", LIST_MS, partial(get_page, client, "/queue", **params)
    yield "Live counts", LIST_MS, partial(get_page, client, "/queue/counts")
    for name, words in SEARCHES.items():
        yield f"Search open cases: {name}", SEARCH_MS, partial(get_page, client, "/queue", q=words)
        yield f"Search all posts: {name}", SEARCH_MS, partial(get_page, client, "/queue", q=words, status="any")
    yield "Decision to next case", DECISION_MS, create_decision_callable(client)
    yield (
        "Decision to next case, in a large group",
        DECISION_MS,
        create_decision_callable(client, similar=LARGE_GROUP_ID),
    )
    yield (
        "Decision to next case, prolific author",
        DECISION_MS,
        create_decision_callable(client, author=PROLIFIC_AUTHOR),
    )


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--posts", type=int, default=1_000_000)
    parser.add_argument("--times", type=int, default=40, help="Requests for each row.")
    options = parser.parse_args()
    with use_temporary_installation(options.database_url):
        seed_database(options.posts)
        with serve() as server:
            rows = []
            for name, target, call in iter_trials(server.create_page_client("moderator")):
                durations = measure_latencies_ms(call, options.times)
                rows.append((name, compute_percentile(durations, 50), compute_percentile(durations, 95), target))
        print_table([f"On {get_engine().dialect.name}", "Median, ms", "p95, ms", "Target, ms"], rows)
    sys.exit(any(p95 >= target for _, _, p95, target in rows))


if __name__ == "__main__":
    main()
