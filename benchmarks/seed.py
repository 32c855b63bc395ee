"""Fills a database with synthetic posts: a tenth are open cases, a tenth decided, and the rest cleared.

Values are skewed as in a real community, so that every filter has a common value and a rare one.
The posts are 30 words long on average, sampled from 50,000 synthetic words by Zipf's law.
"""

import json
import random
import sys
import time
from datetime import timedelta
from itertools import accumulate

from sqlalchemy import Connection, insert, text

from app.batches.models import Batch
from app.classifier.labels import LABELS, QUEUE_LANES
from app.core.clock import get_utc_now
from app.core.db import begin_transaction, get_engine, get_max_id, is_postgres
from app.posts.models import Post
from app.review.cases.ranking import compute_open_rank, from_epoch_microseconds
from app.review.models import Case
from app.review.queue.counts import compact_count_deltas
from app.search.service import to_tsvector_literal
from benchmarks.common import PREFIX, create_argument_parser, use_temporary_installation
from testkit.users import make_user

DAYS = 90
VOCABULARY_SIZE = 50_000
SENTENCE_COUNT = 40_000
LARGE_BATCH_COUNT = 10  # They hold the older half of the posts, and the first is a backlog.
SMALL_BATCH_ID = LARGE_BATCH_COUNT + 1
PROLIFIC_AUTHOR = "author-0"  # Wrote one post in fifty.
COMMON_FLAG, RARE_FLAG = "anxiety", "religion_bullying"
LARGE_GROUP_ID = 3  # The `similar_id` of 3% of the open cases.


def generate_word(rank: int) -> str:
    """Return the word with frequency rank `rank`, where 0 is the most frequent."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    return syllables[rank % 70] + (generate_word(rank // 70 - 1) if rank >= 70 else "n")


def seed_database(post_count: int = 1_000_000) -> None:
    """Insert `post_count` posts, unless the database already has posts."""
    with begin_transaction() as db:
        if get_max_id(db, Post.id):
            return
    moderator = make_user("moderator", f"{PREFIX}earlier")
    with get_engine().begin() as connection:
        batches = [{"name": f"export-{number}.csv", "state": "done"} for number in range(1, SMALL_BATCH_ID + 1)]
        connection.execute(insert(Batch), batches)
        _create_sentence_table(connection)
        for statement in _build_seed_statements(post_count, moderator.id):
            connection.execute(text(statement))
    with begin_transaction() as db:
        compact_count_deltas(db)
    with get_engine().connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE" if is_postgres() else "PRAGMA wal_checkpoint(TRUNCATE)")
    get_engine().dispose()


def _create_sentence_table(connection: Connection) -> None:
    rng = random.Random(1)
    words = [generate_word(rank) for rank in range(VOCABULARY_SIZE)]
    weights = list(accumulate(1 / (rank + 1) for rank in range(VOCABULARY_SIZE)))
    sentences = (rng.choices(words, cum_weights=weights, k=rng.randint(4, 26)) for _ in range(SENTENCE_COUNT))
    rows = [
        {"id": id, "words": " ".join(sentence), "entry": to_tsvector_literal(sentence)}
        for id, sentence in enumerate(sentences)
    ]
    entry_type = "tsvector" if is_postgres() else "text"
    connection.execute(text(f"CREATE TEMP TABLE sentences (id bigint PRIMARY KEY, words text, entry {entry_type})"))
    connection.execute(text(f"INSERT INTO sentences VALUES (:id, :words, CAST(:entry AS {entry_type}))"), rows)


def _build_timestamp_sql(seconds: str) -> str:
    if is_postgres():
        return f"to_timestamp({seconds})"
    return f"strftime('%Y-%m-%d %H:%M:%S.000000', {seconds}, 'unixepoch')"


def _build_hash_sql(prime: int, modulus: int) -> str:
    """Return SQL for a pseudo-random function of the row number `i`, in range(modulus)."""
    return f"((i * {prime} % 2147483647) * (i % 1009 + 7) % 2147483629 % {modulus})"


def _build_rank_sql() -> str:
    """Return `compute_open_rank` as SQL. It is linear in time and confidence, so two calls determine each tier."""
    epoch, tiers = from_epoch_microseconds(0), []
    for live in (True, False):
        possible_risk = Case(lane="review", flag="suicide", live=live, reason="model", opened_at=epoch)
        condition = f"lane = 'review' AND flag = 'suicide' AND live = {live}"
        tiers.append(f"WHEN {condition} THEN {compute_open_rank(possible_risk)} + seconds * 1000")
    for lane in QUEUE_LANES:
        for live in (True, False):
            base, max_confidence_rank = (
                compute_open_rank(Case(lane=lane, live=live, reason="model", confidence=confidence, opened_at=epoch))
                for confidence in (None, 1.0)
            )
            bonus = f"CAST(coalesce(confidence, 0) * {base - max_confidence_rank} AS bigint)"
            tiers.append(f"WHEN lane = '{lane}' AND live = {live} THEN {base} + seconds * 1000000 - {bonus}")
    return f"CASE {' '.join(tiers)} END"


def _build_seed_statements(post_count: int, moderator_id: int) -> list[str]:
    span = int(timedelta(days=DAYS).total_seconds())
    start = int(get_utc_now().timestamp()) - span
    scores = json.dumps(dict.fromkeys(LABELS, 0.1))
    highlights = json.dumps([{"start": 0, "end": 3, "weight": 1.5}, {"start": 8, "end": 12, "weight": 0.4}])
    first, second = _build_hash_sql(39373, SENTENCE_COUNT), _build_hash_sql(40692, SENTENCE_COUNT)
    batch_size = max(1, post_count // 2 // LARGE_BATCH_COUNT)
    return [
        f"""CREATE TEMP TABLE random_values AS
            WITH RECURSIVE n(i) AS (SELECT CAST(1 AS bigint) UNION ALL SELECT i + 1 FROM n WHERE i < {post_count})
            SELECT i, {start} + i * {span} / {post_count} AS seconds, i > {batch_size} AS live,
                CASE i % 10 WHEN 1 THEN 'open' WHEN 2 THEN 'decided' END AS status,
                {_build_hash_sql(48271, 10_000)} AS kind, {_build_hash_sql(69621, 50)} AS percentile,
                CASE WHEN i <= {batch_size * LARGE_BATCH_COUNT} THEN (i - 1) / {batch_size} + 1
                     WHEN i > {post_count - 100} THEN {SMALL_BATCH_ID} END AS batch_id
            FROM n""",
        f"""CREATE TEMP TABLE post_values AS
            SELECT *, CASE WHEN live THEN seconds ELSE seconds - 400 * 86400 END AS posted,
                CASE WHEN i % 1000 = 501 THEN 'chat' ELSE 'forum' END AS source,
                'author-' || CASE WHEN percentile = 0 THEN 0
                    ELSE 1 + {_build_hash_sql(16807, max(1, post_count // 10))} END AS author,
                CASE WHEN status IS NULL THEN 'clear' WHEN kind < 1000 THEN 'urgent'
                     WHEN kind < 9500 THEN 'review' ELSE 'unreadable' END AS lane,
                CASE WHEN status IS NULL OR kind >= 9500 THEN NULL WHEN kind < 200 THEN 'threat'
                     WHEN kind < 1500 THEN 'suicide'
                     WHEN kind < 5000 THEN '{COMMON_FLAG}' WHEN kind < 7000 THEN 'stress'
                     WHEN kind < 9497 THEN 'other_abuse' ELSE '{RARE_FLAG}' END AS flag,
                CASE WHEN status IS NOT NULL AND kind < 9500 THEN 0.5 + percentile / 100.0 END AS confidence
            FROM random_values""",
        f"""INSERT INTO posts (id, fingerprint, source, external_id, author, thread, url, created_at, received_at,
                               reported, batch_id, text)
            SELECT i, {"int8send(i)" if is_postgres() else "CAST(i AS blob)"}, source, '' || i, author,
                'thread-' || CASE WHEN percentile = 1 THEN 0 ELSE i / 20 END, 'https://forum.example/p/' || i,
                {_build_timestamp_sql("posted")}, {_build_timestamp_sql("seconds")}, false, batch_id,
                (SELECT words FROM sentences WHERE id = {first}) || ' ' ||
                (SELECT words FROM sentences WHERE id = {second})
            FROM post_values ORDER BY 1""",
        f"""INSERT INTO screenings (id, post_id, created_at, model_version, lane, flag, confidence, label, risk, abuse,
                                    scores, highlights)
            SELECT i, i, {_build_timestamp_sql("seconds")}, 'seed', lane, flag, confidence, 'none',
                CASE WHEN lane = 'urgent' THEN confidence ELSE 0.01 END, 0.01, '{scores}',
                CASE WHEN flag IS NOT NULL THEN {"json " if is_postgres() else ""}'{highlights}' END
            FROM post_values ORDER BY 1""",
        f"""INSERT INTO cases (id, screening_id, status, rank, round, lane, flag, confidence, live, reason, opened_at,
                               source, author, batch_id, posted_at, similar_id, burst_id, action, decided_at,
                               other_flags)
            SELECT i, i, status, CASE WHEN status = 'open' THEN {_build_rank_sql()} ELSE -seconds * 1000000 END,
                1, lane, flag,
                confidence, live, 'model', {_build_timestamp_sql("seconds")}, source, author, batch_id,
                {_build_timestamp_sql("posted")},
                CASE WHEN status = 'open' AND lane = 'review' AND flag <> 'suicide'
                     AND i BETWEEN {batch_size} AND {batch_size + post_count * 35 // 1000}
                     THEN {LARGE_GROUP_ID} ELSE i END,
                i, CASE WHEN status = 'decided' THEN 'dismiss' END,
                CASE WHEN status = 'decided' THEN {_build_timestamp_sql("seconds")} END,
                CASE WHEN kind < 50 THEN ',suicide,' WHEN kind BETWEEN 200 AND 800 THEN ',stress,' ELSE '' END
            FROM post_values WHERE status IS NOT NULL ORDER BY 1""",
        f"""INSERT INTO decisions (case_id, round, user_id, created_at, action, label, lane, flag, screening_id)
            SELECT id, 1, {moderator_id}, decided_at, action, 'none', lane, flag, id
            FROM cases WHERE status = 'decided'""",
        *(
            [
                "DROP INDEX ix_post_words",  # A rebuild is many times faster than incremental inserts.
                f"""INSERT INTO post_words SELECT i, (SELECT entry FROM sentences WHERE id = {first}) ||
                    (SELECT entry FROM sentences WHERE id = {second}) FROM random_values ORDER BY 1""",
                "CREATE INDEX ix_post_words ON post_words USING gin (words)",
                *(
                    f"SELECT setval(pg_get_serial_sequence('{name}', 'id'), {post_count})"
                    for name in ("posts", "screenings")
                ),
            ]
            if is_postgres()
            else ["INSERT INTO post_words (rowid, words) SELECT id, text FROM posts"]
        ),
    ]


if __name__ == "__main__":
    parser = create_argument_parser(__doc__)
    parser.add_argument("--posts", type=int, default=1_000_000)
    options = parser.parse_args()
    with use_temporary_installation(options.database_url):
        started_at = time.perf_counter()
        seed_database(options.posts)
        print(f"Seeded in {time.perf_counter() - started_at:.0f} s", file=sys.stderr)
