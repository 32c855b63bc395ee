"""Checks that no entry was changed, removed or reordered: in the live log, in an export, or between the two."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import orjson

from app.audit.chain import (
    GENESIS_HASH,
    SALT_LENGTH,
    AuditEntry,
    compute_entry_hash,
    compute_post_digest,
    compute_salted_digest,
)
from app.audit.enums import REMOVAL_EVENTS, AuditEvent
from app.audit.queries import get_log_head, iter_all_entries
from app.audit.serialization import WITHHELD_SALT, deserialize_entry
from app.core.db import begin_transaction
from app.core.errors import AppError

_MAX_LINE_BYTES = 16_000_000


@dataclass(frozen=True, slots=True, order=True)
class VerificationFailure:
    entry: int
    message: str


@dataclass(frozen=True, slots=True)
class VerificationResult:
    """`failure` names the first entry that is wrong. The rest describes the chain, if there is none."""

    failure: VerificationFailure | None
    entries: int
    erased: int
    last_hash: str
    last_time: str | None

    def __str__(self) -> str:
        if self.failure:
            return self.failure.message
        if not self.last_time:
            return "The log is empty."
        erased = f" The values of {self.erased:,} were erased, each by a logged removal." if self.erased else ""
        until = f"{self.last_time[:10]} {self.last_time[11:19]} UTC"
        return f"Unbroken from entry 1 to entry {self.entries:,}, of {until}.{erased} Last hash: {self.last_hash}"


class _ChainVerifier:
    """Checks entries in order. One bit for each entry records erased values, until a removal accounts for them."""

    def __init__(self) -> None:
        self.count = self.erased = 0
        self.last: AuditEntry | None = None
        self.failure: VerificationFailure | None = None
        self._unaccounted_bitmap = bytearray()

    def fail(self, number: int, message: str) -> None:
        self.failure = self.failure or VerificationFailure(number, message)

    def add(self, entry: AuditEntry) -> None:
        try:
            if not self.failure:
                self._check(entry)
            # Also after a failure, or an earlier, logged erasure would be reported as the first failure.
            if entry.event in REMOVAL_EVENTS:
                self._accept_erasures(orjson.loads(entry.facts).get("erased_entries", ()))
        except ValueError, TypeError, AttributeError:
            self.fail(self.count + 1, f"Entry {self.count + 1:,} was changed.")

    def _check(self, entry: AuditEntry) -> None:
        number = self.count + 1
        if entry.entry != number:
            self.fail(number, f"Entry {number:,} was removed or moved: entry {entry.entry:,} stands in its place.")
        elif compute_entry_hash(self.last.hash if self.last else GENESIS_HASH, entry) != entry.hash:
            self.fail(number, f"Entry {number:,} was changed, or swapped with another.")
        elif changed := _find_changed_part(entry):
            self.fail(number, f"Entry {number:,} was changed: its {changed}.")
        else:
            self.count, self.last = number, entry
            if entry.erased:
                self.erased += 1
                self._unaccounted_bitmap.extend(bytes(number // 8 + 1 - len(self._unaccounted_bitmap)))
                self._unaccounted_bitmap[number // 8] |= 1 << number % 8

    def _accept_erasures(self, numbers: list[int]) -> None:
        for number in numbers:
            if 0 <= number // 8 < len(self._unaccounted_bitmap):
                self._unaccounted_bitmap[number // 8] &= ~(1 << number % 8)

    def build_result(self, *, is_complete: bool = True) -> VerificationResult:
        """Erasures are not checked in a truncated chain, since their removal entries may be in the lost part."""
        failures = [self.failure] if self.failure else []
        if is_complete and (bits := int.from_bytes(self._unaccounted_bitmap, "little")):
            number = (bits & -bits).bit_length() - 1
            message = f"Entry {number:,} has lost its note or other values, and no logged erasure accounts for it."
            failures.append(VerificationFailure(number, message))
        last_hash, last_time = (self.last.hash, self.last.time) if self.last else (GENESIS_HASH, None)
        return VerificationResult(min(failures, default=None), self.count, self.erased, last_hash, last_time)


def _find_changed_part(entry: AuditEntry) -> str | None:
    erased = entry.erased
    for name, digest, value, salt in (
        ("note", entry.note_digest, entry.note, entry.note_salt),
        ("scores", entry.scores_digest, entry.scores, entry.scores_salt),
        ("quoted text", entry.quotes_digest, entry.quotes, entry.quotes_salt),
    ):
        if value is None:
            # Compare by identity: an equal string read from a file or a table is not the sentinel.
            if digest and not erased and salt is not WITHHELD_SALT:
                return name
        elif salt is None or len(salt) != SALT_LENGTH or compute_salted_digest(salt, value) != digest:
            return name
    if entry.quotes and entry.event == AuditEvent.DECISION:
        return None if f'"post_digest":"{compute_post_digest(entry.post)}"' in entry.quotes else "post"
    return "post" if entry.post_text is not None else None


def verify_log() -> VerificationResult:
    with begin_transaction() as db:
        end, head_hash = get_log_head(db)
    verifier = _ChainVerifier()
    for entry in iter_all_entries(with_text=True):
        verifier.add(entry)
        if entry.entry == end and entry.hash != head_hash:
            verifier.fail(end, f"Entry {end:,} is not the entry that was last written.")
    is_complete = bool(verifier.failure) or verifier.count >= end
    if not is_complete:
        first = verifier.count + 1
        verifier.fail(first, f"Entry {first:,} was removed: the log is cut off, and should reach entry {end:,}.")
    with begin_transaction() as db:
        if verifier.count > (head_number := get_log_head(db)[0]):
            verifier.fail(head_number + 1, f"Entry {head_number + 1:,} lies past the recorded end of the log.")
    return verifier.build_result(is_complete=is_complete)


def _iter_rows(file: IO[bytes]) -> Iterator[dict[str, Any] | None]:
    """Yield None for a line that is not a row of an export."""
    is_first = True
    while line := file.readline(_MAX_LINE_BYTES):
        if line.isspace():
            continue
        try:
            row = orjson.loads(line.removeprefix(codecs.BOM_UTF8))
        except orjson.JSONDecodeError:
            row = None
        is_row = isinstance(row, dict) and "event" in row
        if is_first and not is_row:
            raise AppError("This is not a JSON Lines export of the log, in UTF-8. A CSV export cannot be verified.")
        is_first = False
        yield row if is_row else None


def verify_export(file: IO[bytes]) -> VerificationResult:
    """Verify an unfiltered JSON Lines export, without a database."""
    verifier = _ChainVerifier()
    has_last_row, first_withheld = False, None
    for row in _iter_rows(file):
        number = verifier.count + 1
        if has_last_row:
            verifier.fail(number, f"The file goes on past the export's last entry, {verifier.count:,}.")
        has_last_row = row is not None and row.get("last") is True
        if row is None:
            verifier.fail(number, f"Entry {number:,} cannot be read: the export is cut off or damaged there.")
            continue
        try:
            entry = deserialize_entry(row)
        except ValueError, KeyError, TypeError:
            verifier.fail(number, f"Entry {number:,} was changed.")
            continue
        verifier.add(entry)
        if entry.note_salt is WITHHELD_SALT or entry.quotes_salt is WITHHELD_SALT:
            first_withheld = first_withheld or number

    if not verifier.failure:
        export_details = (
            orjson.loads(verifier.last.facts)
            if has_last_row and verifier.last and verifier.last.event == AuditEvent.EXPORT
            else {}
        )
        if export_details.get("filters") != {}:
            has_last_row = False
            verifier.fail(verifier.count + 1, f"The export is cut off: entry {verifier.count + 1:,} is missing.")
        elif export_details["with_text"] and first_withheld:
            verifier.fail(first_withheld, f"Entry {first_withheld:,} was changed: its note or quoted text.")
    if verifier.failure and not has_last_row:
        verifier.failure = VerificationFailure(
            verifier.failure.entry, f"{verifier.failure.message} Only an unfiltered export verifies."
        )
    return verifier.build_result(is_complete=has_last_row)


def verify_log_against_export(file: IO[bytes]) -> VerificationResult:
    """Detect what `verify_log` cannot: a chain that was truncated or rewritten with new hashes."""
    export_result = verify_export(file)
    if export_result.failure:
        raise AppError(f"The export itself does not verify, so the log was not compared with it. {export_result}")
    live = verify_log()
    file.seek(0)
    entries = iter_all_entries(with_text=False)
    for row in filter(None, _iter_rows(file)):
        number, entry = row["entry"], next(entries, None)
        if live.failure and live.failure.entry <= number:
            break
        if entry is None or entry.hash != row["hash"]:
            message = "is in the export but no longer in the log" if entry is None else "differs from the export's"
            failure = VerificationFailure(number, f"Entry {number:,} {message}.")
            return VerificationResult(failure, live.entries, live.erased, live.last_hash, live.last_time)
    return live
