"""Many moderators empty the queue at once over HTTP. Fails on a double claim, a lost decision or a server error."""

import sys
import time

from app.core.db import get_engine, is_postgres
from benchmarks.common import compute_percentile, create_argument_parser, print_table, serve, use_temporary_installation
from testkit.queue_drain import count_violations, drain_queue, seed_cases


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--moderators", type=int, help="Default: 50 on Postgres and 10 on SQLite.")
    options = parser.parse_args()
    with use_temporary_installation(options.database_url):
        cases = seed_cases(options.cases)
        if len(cases) < options.cases:
            sys.exit("This benchmark needs an empty database.")
        moderators = options.moderators or (50 if is_postgres() else 10)
        with serve() as server:
            clients = [server.create_api_client("moderator", str(number)) for number in range(moderators)]
            started_at = time.perf_counter()
            result = drain_queue(clients)
            seconds = time.perf_counter() - started_at
            violations = count_violations(cases, result, clients[0])
        row = {"Database": get_engine().dialect.name, "Moderators": moderators, "Cases": len(cases), "Seconds": seconds}
        row |= {"Claim and decide, p95 ms": compute_percentile(result.milliseconds, 95), **violations}
        print_table(list(row), [list(row.values())])
    sys.exit(any(violations.values()))


if __name__ == "__main__":
    main()
