"""Converts the webhook events of Discourse and Mastodon to posts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, ConfigDict

from app.core.fields import CleanText
from app.parsers import IncomingPost, parse_mastodon_status, parse_timestamp
from app.parsers.platforms.discourse import parse_discourse_post

# Returns the latest stored version of the post with an external id.
PostLookup = Callable[[str], IncomingPost | None]

_DISCOURSE_SMALL_ACTION, _DISCOURSE_STAFF_WHISPER = 3, 4
# The text of a reported picture or account, which a moderator must still see.
_NO_TEXT = "(no text)"


@dataclass(frozen=True, slots=True)
class Platform:
    title: str
    signature_header: str
    parse_event: Callable[[Any, Mapping[str, str], PostLookup], list[IncomingPost]]


class _DiscourseReport(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    target_id: CleanText | None = None
    post_id: CleanText | None = None  # The name of `target_id` in older versions.
    raw: CleanText | None = None
    target_created_by_id: CleanText | None = None
    target_created_at: str | None = None
    topic_id: CleanText | None = None
    target_url: CleanText | None = None


def _parse_discourse_event(payload: Any, headers: Mapping[str, str], find_post: PostLookup) -> list[IncomingPost]:
    event = headers.get("x-discourse-event")
    match event, payload:
        case "post_created" | "post_edited" | "post_recovered", _:
            fields = payload["post"]
            is_private = fields.get("topic_archetype") == "private_message"
            is_staff_entry = fields.get("post_type") in (_DISCOURSE_SMALL_ACTION, _DISCOURSE_STAFF_WHISPER)
            if is_private or is_staff_entry or not fields["raw"].strip():
                return []
            post = parse_discourse_post(fields, headers.get("x-discourse-instance", "").rstrip("/"))
            post.edited_at = parse_timestamp(fields.get("updated_at")) if event == "post_edited" else None
            return [post]
        case "reviewable_created" | "reviewable_score_updated", {"reviewable": {"type": "ReviewableFlaggedPost"}}:
            return _parse_discourse_report(_DiscourseReport.model_validate(payload["reviewable"]), find_post)
    return []


def _parse_discourse_report(report: _DiscourseReport, find_post: PostLookup) -> list[IncomingPost]:
    """A report has neither the author's name nor the topic's title, so it is matched to the stored post by id."""
    post_id = report.target_id or report.post_id
    stored_post = find_post(post_id) if post_id else None
    if stored_post and (report.raw in (None, stored_post.text) or stored_post.text.endswith(f"\n\n{report.raw}")):
        return [replace(stored_post, reported=True)]
    if report.raw is None:
        return []
    return [
        IncomingPost(
            report.raw,
            id=post_id,
            author=stored_post.author if stored_post else None,
            author_id=report.target_created_by_id,
            thread=report.topic_id,
            created_at=parse_timestamp(report.target_created_at),
            url=report.target_url,
            reported=True,
        )
    ]


def _parse_mastodon_event(payload: Any, _headers: Mapping[str, str], _find_post: PostLookup) -> list[IncomingPost]:
    match payload["event"]:
        case "status.created" | "status.updated":
            status = payload["object"]
            is_private = status.get("visibility") in ("private", "direct")
            # A boost (`reblog`) repeats someone else's post.
            if is_private or status.get("reblog") or not _has_text(status):
                return []
            return [parse_mastodon_status(status)]
        case "report.created":
            return _parse_mastodon_report(payload["object"])
    return []


def _parse_mastodon_report(report: dict[str, Any]) -> list[IncomingPost]:
    """A report of an account, with a comment but no statuses, becomes a post without text."""
    reason = (report.get("comment") or "").strip() or None
    statuses = report["statuses"]
    if reason and not statuses:
        statuses = [{"id": f"report-{report['id']}", "content": "", "account": report["target_account"]}]
    posts = (
        parse_mastodon_status(status if _has_text(status) else status | {"content": _NO_TEXT}) for status in statuses
    )
    return [replace(post, reported=True, report_reason=reason) for post in posts]


def _has_text(status: dict[str, Any]) -> bool:
    return bool(status["content"] or status.get("spoiler_text"))


PLATFORMS = {
    "discourse": Platform("Discourse", "x-discourse-event-signature", _parse_discourse_event),
    "mastodon": Platform("Mastodon", "x-hub-signature", _parse_mastodon_event),
}
