"""How entries are hashed. Changing anything here breaks every existing log and export."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

GENESIS_HASH = "0" * 64
ERASABLE_PARTS = ("note", "scores", "quotes")
POST_FIELDS = ("source", "id", "author", "text")
HASHED_FIELD_COUNT = 12
SALT_LENGTH = 32


class AuditEntry(NamedTuple):
    """An entry with its remaining erasable values, from the database or from an export."""

    entry: int
    time: str
    event: str
    account: str
    case_id: int | None
    action: str | None
    flag: str | None
    batch: int | None
    facts: str
    note_digest: str | None
    scores_digest: str | None
    quotes_digest: str | None
    hash: str
    note: str | None = None
    scores: str | None = None
    quotes: str | None = None
    note_salt: str | None = None
    scores_salt: str | None = None
    quotes_salt: str | None = None
    # The post that a decision is about, if it was requested.
    post_source: str | None = None
    post_id: str | None = None
    post_author: str | None = None
    post_text: str | None = None

    @property
    def post(self) -> tuple[str | None, ...]:
        return self.post_source, self.post_id, self.post_author, self.post_text

    @property
    def details(self) -> dict[str, Any]:
        return parse_json_object(self.facts)

    @property
    def erased(self) -> bool:
        had_values = self.note_digest or self.scores_digest or self.quotes_digest
        return bool(had_values) and not (self.note_salt or self.scores_salt or self.quotes_salt)


def parse_json_object(text: str | None) -> dict[str, Any]:
    """Return {} for None or damaged JSON. Verification reports damage; it must not block decisions or exports."""
    try:
        value = orjson.loads(text) if text else None
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}


def to_canonical_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def compute_salted_digest(salt: str, value: str) -> str:
    """Once the salt is erased, even a correct guess of the value cannot be confirmed."""
    return sha256((salt + value).encode()).hexdigest()


def compute_post_digest(post: Sequence[str | None]) -> str:
    return sha256(orjson.dumps(post)).hexdigest()


def compute_entry_hash(previous_hash: str, entry: Sequence[Any]) -> str:
    return sha256(orjson.dumps((previous_hash, *entry[:HASHED_FIELD_COUNT]))).hexdigest()
