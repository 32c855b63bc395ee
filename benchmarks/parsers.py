"""Measure the parsing time and peak memory for each file format.

python -m benchmarks.parsers [--posts 100000] [FORMAT...]
"""

import csv
import gzip
import json
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from app.parsers import IncomingPost, parse_posts

WORDS = ["the", "a", "today", "work,", "friend", "really", "don’t", "café", '"fine"', "tired.", "again\n", "😀"]
COLUMNS = ["id", "author", "created_at", "text"]
START_TIME = datetime(2026, 3, 13, tzinfo=UTC)


def generate_posts(post_count, time_format="%Y-%m-%dT%H:%M:%SZ"):
    rng = random.Random(0)
    for index in range(post_count):
        yield {
            "id": str(10**18 + index),
            "author": f"user{rng.randrange(5000)}",
            "created_at": f"{START_TIME + timedelta(minutes=index):{time_format}}",
            "text": " ".join(rng.choices(WORDS, k=rng.randint(3, 80))),
        }


def write_csv(path, post_count, **options):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        writer.writerows(generate_posts(post_count, **options))


def write_records(file, records, prefix="", separator="\n", suffix="\n"):
    with file:
        file.write(prefix)
        file.writelines((separator if index else "") + json.dumps(record) for index, record in enumerate(records))
        file.write(suffix)


def write_jsonl(path, post_count):
    write_records(path.open("w"), generate_posts(post_count))


def write_json(path, post_count):
    write_records(path.open("w"), generate_posts(post_count), '{"posts": [', ",", "]}")


def write_reddit(path, post_count):
    other_fields = {f"field_{index}": None for index in range(45)}  # A real comment has about 50 fields.
    records = (
        {"id": post["id"], "author": post["author"], "created_utc": 1774445400, "body": post["text"]} | other_fields
        for post in generate_posts(post_count)
    )
    write_records(gzip.open(path, "wt", compresslevel=1), records)  # noqa: SIM115


def write_mastodon(path, post_count):
    records = (
        {"content": f"<p>{post.pop('text')}</p>", "account": {"acct": post.pop("author")}} | post
        for post in generate_posts(post_count)
    )
    write_records(path.open("w"), records, "[", ",", "]")


def write_xlsx(path, post_count):
    from openpyxl import Workbook

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append(COLUMNS)
    for post in generate_posts(post_count):
        sheet.append(list(post.values()))
    workbook.save(path)


def write_parquet(path, post_count):
    import arro3.io
    from arro3.core import Array, DataType, Table

    columns = {name: Array([post[name] for post in generate_posts(post_count)], DataType.string()) for name in COLUMNS}
    arro3.io.write_parquet(Table.from_pydict(columns), path, compression="snappy")


WRITERS = {
    "csv": write_csv,
    "csv-local-dates": partial(write_csv, time_format="%d/%m/%Y %H:%M"),
    "csv-worded-dates": partial(write_csv, time_format="%B %d, %Y %I:%M %p"),
    "jsonl": write_jsonl,
    "json": write_json,
    "reddit-gzip": write_reddit,
    "mastodon": write_mastodon,
    "xlsx": write_xlsx,
    "parquet": write_parquet,
}


def measure_parsing(path):
    """Return the post count, the CPU seconds, and the peak megabytes of this process or of the converter."""
    start_seconds = time.process_time()
    with path.open("rb") as file:
        post_count = sum(isinstance(row, IncomingPost) and not row.warning for row in parse_posts(file, path.name))
    own_usage, child_usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cpu_seconds = time.process_time() - start_seconds + child_usage.ru_utime + child_usage.ru_stime
    peak_megabytes = max(own_usage.ru_maxrss, child_usage.ru_maxrss) / (2**20 if sys.platform == "darwin" else 2**10)
    return post_count, cpu_seconds, peak_megabytes


def run_in_new_process(function, *args):
    """A new process has its own peak memory, which a child would otherwise inherit from the writer."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(function, *args).result()


@click.command(help=__doc__)
@click.argument("formats", nargs=-1, type=click.Choice(list(WRITERS)))
@click.option("--posts", "post_count", default=100_000)
def main(formats, post_count):
    print("| Format | Posts | File, MB | CPU seconds | Peak memory, MB |\n|---|---|---|---|---|")
    for file_format in formats or WRITERS:
        with TemporaryDirectory() as directory:
            path = Path(directory, "posts")
            run_in_new_process(WRITERS[file_format], path, post_count)
            parsed_count, seconds, peak_megabytes = run_in_new_process(measure_parsing, path)
            if parsed_count != post_count:
                sys.exit(f"{file_format}: wrote {post_count:,} posts and parsed {parsed_count:,}")
            size = path.stat().st_size / 2**20
            print(f"| {file_format} | {post_count:,} | {size:.0f} | {seconds:.1f} | {peak_megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
