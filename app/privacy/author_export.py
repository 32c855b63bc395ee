"""Serializes what is stored about an author's posts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.audit.chain import AuditEntry
from app.audit.queries import list_case_entries
from app.audit.serialization import serialize_entry
from app.notifications.models import Delivery
from app.posts.models import Post
from app.review.cases.history import list_case_history
from app.review.cases.serialization import serialize_cases
from app.review.models import FollowUp
from app.screenings.models import Screening

JsonObject = dict[str, Any]

_POST_FIELDS = ("received_at", "parent_id", "attachment_count", "report_reason")
_SCREENING_FIELDS = (
    *("created_at", "model_version", "lane", "flag", "other_flags", "confidence", "label", "language", "is_imminent"),
    *("risk", "imminent", "threat", "abuse", "distress", "eating_disorder", "victim_report"),
    *("scores", "highlights", "narrative", "narrative_by"),
)
_FOLLOW_UP_FIELDS = ("created_at", "flag", "due_at", "closed_at", "outcome", "note")
_DELIVERY_FIELDS = ("created_at", "topic", "state", "data", "text")


def serialize_audit_entry(entry: AuditEntry) -> JsonObject:
    fields = serialize_entry(entry, with_text=True)
    return {name: value for name, value in fields.items() if name not in ("digests", "salts")}


def serialize_author_posts(db: Session, post_ids: list[int]) -> list[JsonObject]:
    stored_fields = _load_rows_by_post(db, Post.id, _POST_FIELDS, post_ids)
    related_rows = {
        "screenings": _load_rows_by_post(db, Screening.post_id, _SCREENING_FIELDS, post_ids),
        "follow_ups": _load_rows_by_post(db, FollowUp.case_id, _FOLLOW_UP_FIELDS, post_ids),
        "webhooks": _load_rows_by_post(db, Delivery.post_id, _DELIVERY_FIELDS, post_ids),
    }
    entries_by_post = defaultdict(list)
    for entry in list_case_entries(db, post_ids):
        entries_by_post[entry.case_id].append(serialize_audit_entry(entry))
    return [
        {
            **post,
            **next(iter(stored_fields[post["case"]]), {}),
            "history": list_case_history(db, post["case"]) if post["case"] in entries_by_post else [],
            **{name: rows_by_post[post["case"]] for name, rows_by_post in related_rows.items()},
            "log": entries_by_post[post["case"]],
        }
        for post in serialize_cases(db, post_ids)
    ]


def _load_rows_by_post(
    db: Session, post_id_column: InstrumentedAttribute[Any], field_names: Sequence[str], post_ids: list[int]
) -> dict[int, list[JsonObject]]:
    model = post_id_column.class_
    statement = select(post_id_column, *(getattr(model, name) for name in field_names))
    rows_by_post = defaultdict(list)
    for post_id, *values in db.execute(statement.where(post_id_column.in_(post_ids)).order_by(model.id)):
        rows_by_post[post_id].append(dict(zip(field_names, values, strict=True)))
    return rows_by_post
