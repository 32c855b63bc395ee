"""Factories for posts screened by the real scoring job, and for decisions and refits."""

import random
from string import ascii_lowercase

from app.core.jobs import JobType
from app.review.decisions.schemas import DecisionInput
from app.review.decisions.service import record_decision
from app.review.enums import DecisionAction
from app.screenings.queries import get_current_screening
from app.tuning.queries import get_refit
from app.tuning.service import create_refit
from app.worker.drain import drain_jobs
from testkit.posts import make_post
from testkit.users import make_user


def _generate_word():
    return "".join(random.choices(ascii_lowercase, k=12))


def make_screened_posts(db, *words, **fields):
    """Screen one post per item of `words` and return the ids. Random suffixes prevent near-duplicates."""
    post_ids = [make_post(db, f"{text} {_generate_word()} {_generate_word()}", **fields) for text in words]
    db.commit()
    drain_jobs(JobType.SCORE_LIVE)
    return post_ids


def make_screening(db, words):
    return get_current_screening(db, *make_screened_posts(db, words))


def make_decided_posts(db, words, label, count=1, **fields):
    moderator = make_user("moderator", "sam")
    post_ids = make_screened_posts(db, *[words] * count, **fields)
    for post_id in post_ids:
        record_decision(db, moderator, post_id, DecisionInput(DecisionAction.RECATEGORIZE, label))
    db.commit()
    return post_ids


def seed_dismissed_slang(db):
    make_decided_posts(db, "wipe", "none", 35)
    make_decided_posts(db, "abuse", "other_abuse", 8)
    make_decided_posts(db, "risk", "suicide", 8)
    make_screened_posts(db, *["fine"] * 10)


def run_refit(db, **options):
    refit = create_refit(db, "ada", **options)
    db.commit()
    drain_jobs(JobType.REFIT)
    return get_refit(db, refit.id)
