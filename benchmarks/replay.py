"""Replays labelled posts as a feed, with their labels as the moderators' decisions, then refits and compares.

It takes only the sources that the bundled recipe holds out of training. The posts are shuffled. Those with a harmful
label are thinned to --harmful of the feed, which runs until --decisions cases have been decided. Every post that the
feed did not reach is a later post, and is screened before and after the promotion.
"""

import random
import sys
import time
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from sqlalchemy import select

from app.classifier.labels import FLAGS, NONE, Lane
from app.core.db import begin_transaction
from app.core.jobs import JobType
from app.parsers import IncomingPost, ParseOptions
from app.posts.service import store_posts
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.enums import DecisionAction
from app.review.models import Case
from app.screenings.active_model import get_active_model, get_base_model
from app.training.datasets import Row
from app.training.labelled_files import read_labelled_rows
from app.tuning.comparison import COMPARISON_TITLES, ModelComparison, count_flags
from app.tuning.examples import LabeledText, embed_examples
from app.tuning.models import Refit
from app.tuning.queries import get_promotion_blocked_reason, get_refit
from app.tuning.service import create_refit, promote_refit
from app.worker.drain import drain_jobs
from benchmarks.common import PREFIX, create_argument_parser, print_table, use_temporary_installation
from testkit.users import make_user

RECIPE = Path(__file__).parents[1] / "recipes/bundled.toml"
print_status = partial(print, file=sys.stderr)


def iter_feed(harmless: list[Row], harmful: list[Row], harmful_fraction: float, rng: random.Random) -> Iterator[Row]:
    """Yield posts, removing them from the two lists. About `harmful_fraction` of them are harmful."""
    while harmless and harmful:
        yield (harmful if rng.random() < harmful_fraction else harmless).pop()


def decide_feed(posts: Iterator[Row], decisions: int) -> Counter[str]:
    moderator, counts = make_user("moderator", f"{PREFIX}replay"), Counter[str]()
    while (remaining := decisions - counts.total() + counts["posts"]) and (rows := list(islice(posts, remaining))):
        with begin_transaction() as db:
            stored = store_posts(db, [IncomingPost(row.text, source=row.source) for row in rows])
        labels = {post.case: row.label for post, row in zip(stored, rows, strict=True) if not post.duplicate}
        drain_jobs(JobType.SCORE_LIVE)
        with begin_transaction() as db:
            for case in db.scalars(select(Case.id).where(Case.id.in_(labels), Case.lane != Lane.UNREADABLE)).all():
                counts[
                    record_decision(
                        db, moderator, case, DecisionInput(DecisionAction.RECATEGORIZE, labels[case])
                    ).action
                ] += 1
        counts["posts"] += len(rows)
    return counts


def refit_and_promote() -> Refit:
    """Timed from cold: a worker would not remember the embeddings of posts that were decided over weeks."""
    get_base_model().encoder.encode.cache_clear()
    start, cpu = time.perf_counter(), time.process_time()
    with begin_transaction() as db:
        refit = create_refit(db, PREFIX)
    drain_jobs(JobType.REFIT)
    print(f"The refit took {time.perf_counter() - start:.0f} s ({time.process_time() - cpu:.0f} s of CPU).")
    with begin_transaction() as db:
        refit = get_refit(db, refit.id)
        if blocked_reason := refit.error or get_promotion_blocked_reason(db, refit):
            sys.exit(blocked_reason)
        promote_refit(db, PREFIX, refit.id)
    print(
        f"It learned from {refit.decision_count}; strength {refit.strength}; risk left as it was: {refit.keeps_risk}."
    )
    return refit


def replay_feed(rows: Sequence[Row], decisions: int, harmful_fraction: float, seed: int) -> None:
    rng = random.Random(seed)
    rows = rng.sample(rows, len(rows))
    harmless, harmful = [row for row in rows if row.label == NONE], [row for row in rows if row.label in FLAGS]
    before = get_active_model()
    action_counts = decide_feed(iter_feed(harmless, harmful, harmful_fraction, rng), decisions)
    print(f"Model {before.version}. The feed: {dict(action_counts)}")

    refit = refit_and_promote()
    examples = list(embed_examples(before, (LabeledText(row.text, row.label) for row in harmless + harmful)))
    later = count_flags(examples, before.heads, get_active_model().heads, before.thresholds)
    safety = ModelComparison.model_validate(refit.comparison).safety
    table = [
        (
            set_name,
            COMPARISON_TITLES[name],
            count.posts,
            count.current,
            count.candidate,
            f"{count.change / (count.current or 1):+.1%}",
        )
        for set_name, counts in (("Later posts", later), ("Safety set", safety))
        for name, count in counts
        if count.posts
    ]
    print_table(("Set", "Counted", "Posts", "Before", "After", "Change"), table)


if __name__ == "__main__":
    parser = create_argument_parser(__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="Tables with `text`, `label` and `source`.")
    parser.add_argument("--source", action="append", help="Replay this source, in place of the recipe's held-out ones.")
    parser.add_argument("--decisions", type=int, default=500)
    parser.add_argument("--harmful", type=float, default=0.1, help="Their share of the feed. Default: 0.1")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    sources = options.source or tomllib.loads(RECIPE.read_text(encoding="utf-8"))["validation_sources"]
    rows = [
        row
        for file in options.files
        for row in read_labelled_rows(file, ParseOptions(), print_status)
        if row.source in sources
    ]
    with use_temporary_installation(options.database_url):
        replay_feed(rows, options.decisions, options.harmful, options.seed)
