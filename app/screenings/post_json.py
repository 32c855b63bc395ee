"""A post's effective verdict and its JSON, for `screener score`, the API and batch downloads. It needs no database."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from app.classifier.labels import Lane
from app.classifier.post_json import Highlight, PostJson, build_post_json
from app.classifier.verdict import Verdict
from app.parsers import IncomingPost


class ScreenedPostJson(PostJson):
    reported: bool
    report_reason: str | None
    parent_id: str | None
    attachment_count: int


class CaseTriage(Protocol):
    """The attributes of a review case that override the verdict."""

    @property
    def lane(self) -> str: ...
    @property
    def flag(self) -> str | None: ...
    @property
    def confidence(self) -> float | None: ...
    @property
    def is_imminent(self) -> bool: ...
    @property
    def other_flags(self) -> Sequence[str]: ...


def get_effective_verdict(verdict: Verdict, *, is_reported: bool, case: CaseTriage | None = None) -> Verdict:
    """Return `verdict` with the lane and flag under which moderators see the post.

    A case decides, since a report, a watch term or a moderator can put a post in a higher lane than the model did.
    Without a case, a reported post that the model cleared is in review.
    """
    if case is None:
        return replace(verdict, lane=Lane.REVIEW) if is_reported and verdict.lane == Lane.CLEAR else verdict
    all_flags = dict.fromkeys((*case.other_flags, verdict.flag, *verdict.other_flags))
    return replace(
        verdict,
        lane=Lane(case.lane),
        flag=case.flag,
        confidence=case.confidence,
        imminent=case.is_imminent,
        other_flags=tuple(flag for flag in all_flags if flag and flag != case.flag),
    )


def serialize_post(
    post: IncomingPost,
    verdict: Verdict | None,
    *,
    case: CaseTriage | None = None,
    highlights: Sequence[Highlight] | None = None,
) -> ScreenedPostJson:
    """Return `post`, whose `source` is set, with its effective verdict. `verdict` is None until it is screened."""
    return {
        **build_post_json(
            source=post.source or "",
            id=post.id,
            text=post.text,
            author=post.author,
            created_at=post.created_at,
            verdict=verdict and get_effective_verdict(verdict, is_reported=post.reported, case=case),
            highlights=highlights,
        ),
        "reported": post.reported,
        "report_reason": post.report_reason,
        "parent_id": post.parent_id,
        "attachment_count": post.attachment_count,
    }
