from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from io import BytesIO
from threading import Barrier

import orjson
import pytest
from sqlalchemy import delete, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from app.audit import queries
from app.audit.enums import AuditEvent, LogExportFormat
from app.audit.export import export_log
from app.audit.queries import LogFilter
from app.audit.service import record_event, record_removal
from app.audit.verification import verify_export, verify_log, verify_log_against_export
from app.core.db import begin_transaction
from app.core.errors import AppError
from app.posts.models import Post
from testkit.posts import make_post
from tests.support.audit import export_audit_log, get_audit_entries


@pytest.fixture
def six_entries(db, monkeypatch):
    """Entry n is a decision on case n."""
    monkeypatch.setattr(queries, "LOG_CHUNK_SIZE", 4)
    for n in range(1, 7):
        seen = {"note": f"note {n}", "scores": {"suicide": 0.9, "none": 1e-7}, "narrative": "It says “goodbye”."}
        record_event(
            db,
            AuditEvent.DECISION,
            "sam",
            case=make_post(db),
            action="confirm",
            details={"lane": "urgent"},
            erasable=seen,
        )
    db.commit()


def tamper_with_log(db, *statements):
    """As the database's owner could."""
    triggers = {"sqlite": ["log_no_update", "log_no_delete"], "postgresql": ["log_no_change ON log"]}
    for statement in (*(f"DROP TRIGGER IF EXISTS {name}" for name in triggers[db.bind.dialect.name]), *statements):
        db.execute(text(statement))
    db.commit()


def erase_case(db, case):
    record_removal(db, AuditEvent.ERASURE, "ada", [case])
    db.execute(delete(Post).filter_by(id=case))
    db.commit()


def build_export_file(rows):
    return BytesIO(b"".join(orjson.dumps(row) + b"\n" for row in rows))


def parse_export_rows(content):
    return [orjson.loads(line) for line in content.splitlines()]


SWAP = [f"UPDATE log SET entry = {new} WHERE entry = {old}" for old, new in ((3, 99), (4, 3), (99, 4))]
TAMPERINGS = {
    "account": (3, ["UPDATE log SET account = 'kim' WHERE entry = 3"]),
    "action": (3, ["UPDATE log SET action = 'dismiss' WHERE entry = 3"]),
    "time": (3, ["UPDATE log SET time = 'yesterday' WHERE entry = 3"]),
    "facts": (6, ["UPDATE log SET facts = '{' WHERE entry = 6"]),
    "note": (3, ["""UPDATE log_values SET note = '"other"' WHERE entry = 3"""]),
    "scores": (2, ["UPDATE log_values SET scores = '{}' WHERE entry = 2"]),
    "post": (2, ["UPDATE posts SET text = 'harmless' WHERE id = 2"]),
    "note removed": (3, ["UPDATE log_values SET note = NULL, note_salt = NULL WHERE entry = 3"]),
    "values removed": (3, ["DELETE FROM log_values WHERE entry = 3"]),
    "the first of two": (2, ["DELETE FROM log_values WHERE entry = 2", "DELETE FROM log WHERE entry = 5"]),
    "first deleted": (1, ["DELETE FROM log WHERE entry = 1"]),
    "deleted": (4, ["DELETE FROM log WHERE entry = 4"]),
    "reordered": (3, SWAP),
    "truncated": (5, ["DELETE FROM log WHERE entry > 4"]),
    "emptied": (1, ["DELETE FROM log"]),
}


@pytest.mark.parametrize("name", TAMPERINGS)
def test_verify_log_reports_the_first_tampered_entry(db, six_entries, name):
    first, statements = TAMPERINGS[name]
    assert verify_log().failure is None
    tamper_with_log(db, *statements)
    assert verify_log().failure.entry == first
    assert verify_export(BytesIO(export_audit_log(with_text=True))).failure.entry == first


def test_log_table_refuses_updates_and_deletes(db, six_entries):
    for statement in ("UPDATE log SET account = 'kim'", "DELETE FROM log"):
        with pytest.raises(DBAPIError, match="append-only"):
            db.execute(text(statement))
        db.rollback()


def test_post_cannot_be_deleted_without_a_removal_entry(db, six_entries):
    with pytest.raises(IntegrityError):
        db.execute(delete(Post).filter_by(id=2))


def test_verify_log_accepts_only_logged_erasures(db, six_entries):
    earlier = export_audit_log(with_text=True)
    erase_case(db, 3)
    assert (verify_log().failure, verify_log().erased) == (None, 1)
    assert verify_export(BytesIO(export_audit_log())).failure is None
    assert verify_log_against_export(BytesIO(earlier)).failure is None
    tamper_with_log(db, "UPDATE log SET flag = 'stress' WHERE entry = 5")
    assert verify_log().failure.entry == 5
    tamper_with_log(db, "DELETE FROM log_values WHERE entry = 4")
    assert verify_log().failure.entry == 4


def test_verify_log_against_export_detects_a_rewritten_chain(db, six_entries):
    earlier = export_audit_log()
    tamper_with_log(
        db,
        "DELETE FROM log WHERE entry > 4",
        "DELETE FROM log_values WHERE entry > 4",
        "UPDATE log_head SET entry = 4, hash = (SELECT hash FROM log WHERE entry = 4)",
    )
    assert verify_log().failure is None
    assert str(verify_log_against_export(BytesIO(earlier))) == "Entry 5 is in the export but no longer in the log."
    for _ in range(5):
        record_event(db, AuditEvent.SIGN_IN, "sam")
    db.commit()
    assert str(verify_log_against_export(BytesIO(earlier))) == "Entry 5 differs from the export's."


def test_verify_export_detects_truncation_anywhere(six_entries):
    export_audit_log()  # A cut just past this earlier export's entry must not pass for that export.
    content = export_audit_log()
    assert verify_export(BytesIO(content)).entries == 8
    lines = content.splitlines(keepends=True)
    for kept in range(len(lines)):
        assert verify_export(BytesIO(b"".join(lines[:kept]))).failure.entry == kept + 1
    assert verify_export(BytesIO(content[:-20])).failure.entry == 8
    assert verify_export(BytesIO(content + lines[0])).failure.entry == 9
    with pytest.raises(AppError, match="export itself"):
        verify_log_against_export(BytesIO(b"".join(lines[:-1])))


def test_verify_export_detects_any_changed_field(six_entries):
    rows = parse_export_rows(export_audit_log(with_text=True))
    assert verify_export(build_export_file(rows)).failure is None
    row = rows[2]
    forgeries = [row | {name: "forged"} for name in [*row, "approved_by"]]
    forgeries += [{key: value for key, value in row.items() if key != name} for name in row]
    forgeries += [
        row | {"post": row["post"] | {"text": "harmless"}},
        row | {"note": None, "salts": [None, *row["salts"][1:]]},
        row | {"quotes": None, "post": None, "salts": [*row["salts"][:2], None]},
        row | dict.fromkeys(("note", "scores", "quotes", "post")) | {"salts": [None] * 3, "erased": True},
    ]
    for forged in forgeries:
        assert verify_export(build_export_file([*rows[:2], forged, *rows[3:]])).failure.entry == 3, forged
    assert verify_export(build_export_file([*rows[:2], rows[3], rows[2], *rows[4:]])).failure.entry == 3
    assert verify_export(build_export_file([*rows[:2], row | {"last": True}])).failure.entry == 4


def test_verify_export_accepts_changed_line_endings(six_entries):
    assert (
        verify_export(BytesIO(b"\xef\xbb\xbf" + export_audit_log().replace(b"\n", b"\r\n") + b"\r\n")).failure is None
    )


def test_verify_export_refuses_a_filtered_or_csv_export(six_entries):
    assert "unfiltered" in str(verify_export(BytesIO(export_audit_log(account="sam"))))
    with pytest.raises(AppError, match="CSV"):
        verify_export(BytesIO(export_audit_log("csv")))


def test_verify_export_accepts_an_erasure_during_the_export(db, six_entries):
    chunks = export_log("ada", LogExportFormat.JSONL, LogFilter())
    erase_case(db, 5)
    finding = verify_export(BytesIO(b"".join(chunks)))
    assert (finding.failure, finding.erased, finding.entries) == (None, 1, 9)


def test_documented_formula_reproduces_the_hashes(six_entries):
    def to_compact_json(value):
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()

    previous = "0" * 64
    for row in parse_export_rows(export_audit_log()):
        plain = [row[name] for name in ("entry", "time", "event", "account", "case", "action", "flag", "batch")]
        sealed = [previous, *plain, to_compact_json(row["facts"]), *row.get("digests", [None] * 3)]
        previous = sha256(to_compact_json(sealed).encode()).hexdigest()
        assert row["hash"] == previous
        if row["note"]:
            assert row["digests"][0] == sha256((row["salts"][0] + to_compact_json(row["note"])).encode()).hexdigest()


def test_record_event_keeps_one_chain_with_concurrent_writers(db):
    cases = [make_post(db) for _ in range(50)]
    db.commit()
    start = Barrier(50)

    def write_entries(case):
        start.wait()
        for turn in range(2):
            with begin_transaction() as own:
                record_event(own, AuditEvent.NOTE, f"writer {case}", case=case, erasable={"note": f"turn {turn}"})
                record_event(own, AuditEvent.CASE_VIEW, f"writer {case}", case=case)

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(write_entries, cases))
    finding = verify_log()
    assert (finding.failure, finding.entries) == (None, 200)


def test_rollback_discards_pending_entries(db):
    record_event(db, AuditEvent.SIGN_IN, "kim")
    db.rollback()
    record_event(db, AuditEvent.SIGN_IN, "sam\0")
    assert [(row["entry"], row["account"]) for row in get_audit_entries(db)] == [(1, "sam\ufffd")]


def test_record_event_stores_no_erasable_values_for_an_erased_post(db):
    record_event(db, AuditEvent.NOTE, "sam", case=404, erasable={"note": "too late"})
    assert get_audit_entries(db)[0]["note"] is None
    assert verify_log().failure is None
