"""Factories for screened posts and cases, with synthetic verdicts."""

from app.posts.models import ScreeningJob
from app.review.cases.service import open_cases
from app.screenings.service import store_screenings
from testkit.posts import make_post, make_verdict


def screen_post(db, post_id, lane="urgent", flag=None, confidence=0.9, **verdict_fields):
    """Store a screening for `post_id`, and return the cases that it opened or upgraded."""
    if db.get(ScreeningJob, post_id, populate_existing=True) is None:
        db.add(ScreeningJob(post_id=post_id, live=True))
        db.flush()
    verdict = make_verdict(lane, flag, confidence, **verdict_fields)
    return open_cases(db, store_screenings(db, "test-model", {post_id: verdict}))


def make_case(db, text="I can't see a way through this any more.", lane="urgent", flag=None, confidence=0.9, **fields):
    """Store and screen a post, and return its id. `lane="clear"` opens no case. Does not commit."""
    verdict_fields = {name: fields.pop(name) for name in ("imminent", "other_flags", "language") if name in fields}
    post_id = make_post(db, text, **fields)
    screen_post(db, post_id, lane, flag, confidence, **verdict_fields)
    return post_id
