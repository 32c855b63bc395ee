"""Factories for stored posts and synthetic verdicts. They load no model."""

from uuid import uuid4

from app.classifier.labels import LABELS, NONE, SIGNAL_BY_FLAG, SIGNALS, SUICIDE, Lane
from app.classifier.verdict import Verdict
from app.parsers import IncomingPost
from app.posts.service import store_posts


def make_verdict(lane="urgent", flag=None, confidence=0.9, *, imminent=False, other_flags=(), language="en"):
    flag = flag or {"urgent": SUICIDE, "review": "anxiety"}.get(lane)
    label = flag if flag in LABELS else NONE
    scores = {name: confidence if name == label else (1 - confidence) / 9 for name in LABELS}
    signals = dict.fromkeys(SIGNALS, 0.01) | {SIGNAL_BY_FLAG[name]: confidence for name in (flag, *other_flags) if name}
    signals["imminent"] = confidence if imminent else 0.01
    confidence = confidence if flag else None
    return Verdict(label, scores, signals, Lane(lane), flag, confidence, imminent, tuple(other_flags), language)


def make_post(db, text="I can't see a way through this any more.", batch_id=None, **fields):
    """Store a post and return its id. `fields` are IncomingPost fields; the external `id` defaults to a UUID."""
    fields.setdefault("id", uuid4().hex)
    return store_posts(db, [IncomingPost(text, **fields)], batch_id=batch_id)[0].case
