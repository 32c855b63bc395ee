"""Assigns each new case to two groups: near-identical posts, and a burst of posts by one author.

A case stores a few bucket hashes, and a later case with one of the same hashes joins its group. The cost of grouping
a case is therefore independent of the size of the queue.
"""

import re
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from zlib import crc32

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.core.db import build_insert
from app.core.text import tokenize_text
from app.posts.authors import get_author_key
from app.posts.models import Post
from app.review.models import Case, GroupBucket

MIN_JACCARD_SIMILARITY = 0.7
BURST_SECONDS = 30 * 60

# Links, mentions and numbers, which typically differ between copies of one message.
_VARIABLE_PARTS = re.compile(r"https?://\S+|@[\w.@-]+|\d+")
# MinHash parameters. At MIN_JACCARD_SIMILARITY, two posts share a band with probability 0.96.
_BAND_COUNT, _ROWS_PER_BAND = 8, 3


def _hash_values(*values: object) -> int:
    return int.from_bytes(blake2b(repr(values).encode(), digest_size=8).digest(), signed=True)


_MULTIPLIERS = np.array([_hash_values(index) | 1 for index in range(_BAND_COUNT * _ROWS_PER_BAND)], dtype=np.int64)


def assign_groups(db: Session, cases: Sequence[Case], posts: Mapping[int, Post]) -> dict[int, int]:
    """Set `similar_id` and `burst_id` on unsaved `cases`. Return the case ids by hash, for `store_bucket_hashes`."""
    word_sets = {case.id: _extract_word_set(posts[case.id].text) for case in cases}
    text_hashes = {case.id: _compute_text_hashes(word_sets[case.id]) for case in cases}
    burst_hashes = {case.id: _compute_burst_hashes(case, posts[case.id]) for case in cases}
    all_text_hashes = set[int]().union(*text_hashes.values())
    stored_buckets = (
        select(GroupBucket.bucket_hash, Case)
        .join(Case, Case.id == GroupBucket.case_id)
        .where(GroupBucket.bucket_hash.in_(all_text_hashes.union(*burst_hashes.values())))
    )
    case_by_hash = dict(db.execute(stored_buckets).all())
    stored_candidate_ids = {case_by_hash[key].id for key in all_text_hashes & case_by_hash.keys()}
    for post_id, text in db.execute(select(Post.id, Post.text).where(Post.id.in_(stored_candidate_ids))):
        word_sets[post_id] = _extract_word_set(text)

    new_buckets: dict[int, int] = {}
    for case in cases:
        candidate_ids = (case_by_hash[key].id for key in text_hashes[case.id] if key in case_by_hash)
        similar_ids = (id for id in candidate_ids if _is_similar(word_sets[case.id], word_sets.get(id, set())))
        burst_ids = (case_by_hash[key].burst_id for key in burst_hashes[case.id] if key in case_by_hash)
        case.similar_id, case.burst_id = next(similar_ids, case.id), next(burst_ids, case.id)
        # Only the first case of a group stores text hashes, so the group cannot drift away from it in small steps.
        for key in burst_hashes[case.id][:1] + (text_hashes[case.id] if case.similar_id == case.id else []):
            case_by_hash[key], new_buckets[key] = case, case.id
    return new_buckets


def store_bucket_hashes(db: Session, case_id_by_hash: Mapping[int, int]) -> None:
    if case_id_by_hash:
        statement = build_insert(GroupBucket)
        db.execute(
            statement.on_conflict_do_update(index_elements=["mark"], set_={"case_id": statement.excluded.case_id}),
            # Sorted, so that concurrent transactions lock rows in the same order.
            [{"bucket_hash": key, "case_id": case_id} for key, case_id in sorted(case_id_by_hash.items())],
        )


def _extract_word_set(text: str) -> set[str]:
    return set(tokenize_text(_VARIABLE_PARTS.sub(" ", text))) or {text}


def _compute_text_hashes(words: set[str]) -> list[int]:
    """Return one hash for each MinHash band."""
    word_hashes = np.array([crc32(word.encode()) for word in words], dtype=np.int64)
    signature = np.outer(word_hashes, _MULTIPLIERS).min(axis=0).reshape(_BAND_COUNT, _ROWS_PER_BAND)
    return [_hash_values(*band) for band in signature.tolist()]


def _compute_burst_hashes(case: Case, post: Post) -> list[int]:
    """Return the author's hashes for the time bucket of `case`, the previous bucket and the next one."""
    author_key = get_author_key(post)
    time_bucket = int(case.posted_at.timestamp()) // BURST_SECONDS
    return [_hash_values(author_key, time_bucket + offset) for offset in (0, -1, 1)] if author_key else []


def _is_similar(words: set[str], other_words: set[str]) -> bool:
    return len(words & other_words) >= MIN_JACCARD_SIMILARITY * len(words | other_words)
