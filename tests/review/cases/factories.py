"""Factories for cases whose verdicts have severity, other flags or a language."""

from app.posts.models import ScreeningJob
from app.review.cases.service import open_cases
from app.screenings.service import store_screenings
from testkit.posts import make_post, make_verdict

# Keyword arguments of `make_verdict`, most severe first.
VERDICTS = {
    "imminent": {"lane": "urgent", "flag": "suicide", "imminent": True},
    "stated": {"lane": "urgent", "flag": "suicide"},
    "threat": {"lane": "urgent", "flag": "threat"},
    "possible": {"lane": "review", "flag": "suicide"},
    "anxiety": {"lane": "review", "flag": "anxiety"},
    "unreadable": {"lane": "unreadable"},
    "clear": {"lane": "clear"},
}


def screen_as(db, post_id, kind, *, is_from_report=False, has_new_reports=False, **verdict_fields):
    """Store a screening with the verdict `VERDICTS[kind]`, and return the cases that it opened or upgraded."""
    if db.get(ScreeningJob, post_id, populate_existing=True) is None:
        db.add(ScreeningJob(post_id=post_id, live=True))
        db.flush()
    verdicts = {post_id: make_verdict(**VERDICTS[kind] | verdict_fields)}
    screenings = store_screenings(db, "test-model", verdicts, {post_id} if is_from_report else set())
    return open_cases(db, screenings, has_new_reports=has_new_reports)


def make_case_as(db, kind, text="A sample post.", created_at=None, **verdict_fields):
    """Store a post, screen it with `screen_as`, and return its id."""
    post_id = make_post(db, text, created_at=created_at)
    screen_as(db, post_id, kind, **verdict_fields)
    return post_id
