"""Streams everything stored about an author as one JSON document."""

from collections.abc import Iterator

import orjson

from app.audit.enums import AuditEvent
from app.audit.queries import iter_unlinked_entries
from app.audit.service import record_event
from app.core.clock import get_utc_now
from app.core.db import begin_transaction
from app.posts.authors import Author, AuthorData, get_author_data
from app.privacy.author_export import serialize_audit_entry, serialize_author_posts
from app.privacy.deletion import iter_id_chunks
from app.privacy.mentions import is_author_view_entry


def export_author(actor_name: str, author: Author) -> Iterator[bytes]:
    """Log the export at once, and return an iterator over the document's bytes."""
    with begin_transaction() as db:
        author_data = get_author_data(db, author)
        record_event(
            db,
            AuditEvent.EXPORT,
            actor_name,
            action="author",
            details={"posts": len(author_data.posts)},
            erasable={"source": author.source, "author": author.name, "author_id": author_data.author.id},
        )
    return _iter_document(author_data)


def _iter_document(author_data: AuthorData) -> Iterator[bytes]:
    entries = (entry for entry in iter_unlinked_entries() if is_author_view_entry(entry, author_data))
    header = {
        "exported_at": get_utc_now(),
        "about": "Flags and scores describe the wording of a post. They are a screening aid, not a diagnosis.",
        "source": author_data.author.source,
        "names": author_data.names,
        "author_id": author_data.author.id,
        "log": list(map(serialize_audit_entry, entries)),
    }
    yield _encode_json(header).removesuffix(b"\n}") + b',\n  "posts": [\n'
    separator = b""
    for chunk in iter_id_chunks(author_data.posts):
        with begin_transaction() as db:
            posts = serialize_author_posts(db, chunk)
        if posts:
            yield separator + b",\n".join(map(_encode_json, posts))
            separator = b",\n"
    yield b"\n]}\n"


def _encode_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_UTC_Z)
