"""Converts an entry to a JSON Lines row or a CSV row of an export, and a JSON Lines row back to an entry."""

from collections.abc import Callable
from typing import Any, NamedTuple

import orjson

from app.audit.chain import ERASABLE_PARTS, POST_FIELDS, AuditEntry, parse_json_object, to_canonical_json
from app.audit.enums import MODERATION_EVENTS
from app.classifier.labels import LABELS, SIGNALS

_COMMON_FIELDS = ("entry", "time", "event", "account", "moderator", "case", "action", "flag", "batch", "note")
_JSON_FIELDS = frozenset(
    {*_COMMON_FIELDS, "facts", "hash", "erased", "scores", "quotes", "digests", "salts", "post", "last"}
)
_DETAIL_COLUMNS = ("label", "lane", "model_version", "seconds_waited", "seconds_to_decide")
_BASE_COLUMNS = (*_COMMON_FIELDS, *_DETAIL_COLUMNS, "confidence", "erased", "other_facts", "scores", "hash")
_TEXT_COLUMNS = ("source", "post_id", "author", "text", "highlights", "narrative", "other_quotes")
_DECISION_COLUMNS = ("round", "status", "overturned", *SIGNALS, *(f"score_{label}" for label in LABELS))
_EMPTY_PARTS = (None,) * len(ERASABLE_PARTS)
# Replaces the salt of a note or of quotes that exist, but that an export without text leaves out.
WITHHELD_SALT = "withheld"


class DecisionOutcome(NamedTuple):
    """What had become of a decision at the time of an export."""

    status: str
    overturned: bool


def serialize_entry(
    entry: AuditEntry, *, with_text: bool, parse_json: Callable[[str], Any] = orjson.loads
) -> dict[str, Any]:
    """Notes often quote a post, so they are left out with the quotes unless `with_text` is true."""
    row = {
        "entry": entry.entry,
        "time": entry.time,
        "event": entry.event,
        "account": entry.account,
        "moderator": _get_moderator(entry),
        "case": entry.case_id,
        "action": entry.action,
        "flag": entry.flag,
        "batch": entry.batch,
        "note": parse_json(entry.note) if with_text and entry.note else None,
        "facts": parse_json(entry.facts),
        "hash": entry.hash,
    }
    if entry.note_digest or entry.scores_digest or entry.quotes_digest:
        row["erased"] = entry.erased
        row["scores"] = entry.scores and parse_json(entry.scores)
        if with_text:
            row["quotes"] = entry.quotes and parse_json(entry.quotes)
        row["digests"] = [entry.note_digest, entry.scores_digest, entry.quotes_digest]
        note_salt, quotes_salt = (entry.note_salt, entry.quotes_salt) if with_text else (None, None)
        row["salts"] = [note_salt, entry.scores_salt, quotes_salt]
    if with_text and entry.post_text is not None:
        row["post"] = dict(zip(POST_FIELDS, entry.post, strict=True))
    return row


def deserialize_entry(row: dict[str, Any]) -> AuditEntry:
    """Raise ValueError, KeyError or TypeError for a `row` that `serialize_entry` could not have produced."""
    note, scores, quotes, post = row["note"], row.get("scores"), row.get("quotes"), row.get("post")
    note_digest, scores_digest, quotes_digest = row.get("digests", _EMPTY_PARTS)
    note_salt, scores_salt, quotes_salt = row.get("salts", _EMPTY_PARTS)
    if row.get("erased") is False:
        if note_digest and note is None and note_salt is None:
            note_salt = WITHHELD_SALT
        if quotes_digest and quotes is None and quotes_salt is None:
            quotes_salt = WITHHELD_SALT
    entry = AuditEntry(
        *(row["entry"], row["time"], row["event"], row["account"], row["case"], row["action"], row["flag"]),
        *(row["batch"], to_canonical_json(row["facts"]), note_digest, scores_digest, quotes_digest, row["hash"]),
        None if note is None else to_canonical_json(note),
        None if scores is None else to_canonical_json(scores),
        None if quotes is None else to_canonical_json(quotes),
        *(note_salt, scores_salt, quotes_salt),
        *(() if post is None else (post[name] for name in POST_FIELDS)),
    )
    if (
        not row.keys() <= _JSON_FIELDS
        or (post is not None and len(post) != len(POST_FIELDS))
        or row["moderator"] != _get_moderator(entry)
        or row.get("erased") is not (entry.erased if "digests" in row else None)
    ):
        raise ValueError("A field that no hash covers does not follow from the hashed fields.")
    return entry


def get_csv_header(*, with_text: bool) -> tuple[str, ...]:
    return (*_BASE_COLUMNS, *(_TEXT_COLUMNS if with_text else ()), *_DECISION_COLUMNS)


def build_csv_row(entry: AuditEntry, outcome: DecisionOutcome | None, *, with_text: bool) -> list[object]:
    """`outcome` is None unless `entry` is a decision."""
    details, scores = entry.details, parse_json_object(entry.scores)
    cells: list[object] = [entry.entry, entry.time, entry.event, entry.account, _get_moderator(entry), entry.case_id]
    cells += [entry.action, entry.flag, entry.batch, orjson.loads(entry.note) if with_text and entry.note else None]
    cells += [details.pop(name, None) for name in _DETAIL_COLUMNS]
    cells += [scores.get("confidence"), "yes" if entry.erased else None]
    cells += [to_canonical_json(details) if details else None, entry.scores, entry.hash]
    if with_text:
        cells += _build_text_cells(entry)
    if outcome is None:
        return cells + [None] * len(_DECISION_COLUMNS)
    cells += [details.get("case_round"), outcome.status, "yes" if outcome.overturned else None]
    cells += map(scores.get("signals", scores).get, SIGNALS)  # Version 0.1.0 logged only `risk` and `abuse`.
    cells += map((scores.get("scores") or {}).get, LABELS)
    return cells


def _get_moderator(entry: AuditEntry) -> str | None:
    return entry.account if entry.event in MODERATION_EVENTS else None


def _build_text_cells(entry: AuditEntry) -> list[object]:
    if not entry.quotes:
        return [None] * len(_TEXT_COLUMNS)
    quotes = parse_json_object(entry.quotes)
    quotes.pop("post_digest", None)
    phrases = " | ".join(highlight.get("text", "") for highlight in quotes.pop("highlights", ()))
    narrative = quotes.pop("narrative", None)
    return [*entry.post, phrases, narrative, to_canonical_json(quotes) if quotes else None]
