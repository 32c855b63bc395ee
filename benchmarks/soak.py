"""Two servers and two workers on one Postgres, steady intake, 50 moderators, and kill -9 at random."""

import random
import time
from contextlib import closing

from benchmarks.common import PREFIX, create_argument_parser, print_table, use_temporary_installation
from testkit.cluster import Cluster, LoadGenerator, assert_no_data_loss


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    with (
        use_temporary_installation(options.database_url) as data_directory,
        closing(Cluster(data_directory)) as cluster,
    ):
        for name in ("a", "b"):
            cluster.add_server(f"web-{name}", "--no-worker")
            cluster.add_worker(f"worker-{name}")
        cluster.wait_until_ready()
        load = LoadGenerator(
            cluster.urls.values(),
            moderator_count=50,
            submit_interval=0.3,
            decide_interval=5,
            username_prefix=PREFIX,
        )
        kill_count, deadline = 0, time.monotonic() + options.minutes * 60
        with load.run():
            while time.monotonic() < deadline:
                time.sleep(random.uniform(10, 40))
                cluster.kill(process_name := random.choice(list(cluster.processes)))
                cluster.start(process_name)
                kill_count += 1
        assert_no_data_loss(load)
        error_count = sum(count for status, count in load.statuses.items() if status >= 500)
        header = ("Minutes", "Kills", "Posts acknowledged", "Decisions acknowledged", "Responses", "Server errors")
        print_table(
            header,
            [
                (
                    options.minutes,
                    kill_count,
                    len(load.posts),
                    len(load.decisions),
                    load.statuses.total(),
                    error_count,
                )
            ],
        )
        print("Each of those posts is in one lane, each decision is logged once, and the log verifies.")


if __name__ == "__main__":
    main()
