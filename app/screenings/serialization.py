"""Converts stored posts and screenings to verdicts and JSON."""

from app.classifier.labels import Lane
from app.classifier.verdict import Verdict
from app.parsers import IncomingPost
from app.posts.models import Post
from app.screenings.models import Screening
from app.screenings.post_json import CaseTriage, ScreenedPostJson, serialize_post


def build_stored_verdict(screening: Screening) -> Verdict:
    return Verdict(
        label=screening.label,
        scores=screening.scores,
        signals=screening.signals,
        lane=Lane(screening.lane),
        flag=screening.flag,
        confidence=screening.confidence,
        imminent=screening.is_imminent,
        other_flags=tuple(screening.other_flags or ()),
        language=screening.language,
    )


def serialize_screened_post(
    post: Post, screening: Screening | None, case: CaseTriage | None = None
) -> ScreenedPostJson:
    """`screening` is the one that `case` shows, or the current one if the post has no case."""
    fields = IncomingPost(
        text=post.text,
        source=post.source,
        id=post.external_id,
        author=post.author,
        created_at=post.created_at,
        reported=post.reported,
        report_reason=post.report_reason,
        parent_id=post.parent_id,
        attachment_count=post.attachment_count,
    )
    if screening is None:
        return serialize_post(fields, None)
    return serialize_post(fields, build_stored_verdict(screening), case=case, highlights=screening.highlights)
