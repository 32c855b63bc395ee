import csv
import io
import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from app.audit import queries
from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.cli import main
from app.review.decisions.service import record_decision
from app.review.decisions.tasks import undo_last_action
from app.review.decisions.undo import reopen_decided_case
from testkit.posts import make_post
from tests.support.audit import get_audit_entries, make_decided_case
from tests.support.queue import CONFIRM

EXPORT = "/api/v1/audit/export"


def export_jsonl(client, **params):
    response = client.get(EXPORT, params={"format": "jsonl"} | params)
    assert response.status_code == 200, response.text
    return [json.loads(line) for line in response.text.splitlines()]


def export_csv(client, **params):
    content = client.get(EXPORT, params={"format": "csv"} | params).content
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_export_rows_have_the_event_actor_and_note(db, create_api_client):
    case = make_decided_case(db, note="Rang her,\u2028no answer")
    auditor = create_api_client("auditor")
    for rows in (export_jsonl(auditor, with_text=True), export_csv(auditor, with_text=True)):
        assert all(row["event"] for row in rows)
        (row,) = (row for row in rows if row["event"] == "decision")
        assert (int(row["case"]), row["action"], row["moderator"]) == (case, "confirm", "sam")
        assert row["note"] == "Rang her,\u2028no answer"
    assert (row["model_version"], row["confidence"], row["label"]) == ("test-model", "0.9", "suicide")


def test_csv_export_escapes_formulas(db, create_api_client):
    make_decided_case(db, note="=HYPERLINK(A1)", text="@everyone goodbye", author="-x-")
    (row,) = export_csv(create_api_client("auditor"), event="decision", with_text=True)
    assert (row["note"], row["text"], row["author"]) == ("'=HYPERLINK(A1)", "'@everyone goodbye", "'-x-")


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_export_omits_text_authors_and_notes_unless_requested(db, create_api_client, format):
    record_event(db, AuditEvent.SEARCH, "sam", erasable={"words": "quokka"})
    record_event(db, AuditEvent.AUTHOR_VIEW, "sam", erasable={"author": "wren_k"})
    db.commit()
    record_event(
        db,
        AuditEvent.DECISION,
        "sam",
        case=make_post(db, "marmalade no more", author="wren_k", id="post-77"),
        erasable={
            "narrative": "It says zanzibar.",
            "highlights": [{"text": "gooseberry"}],
            "risk": 0.9,
            "note": "nutmeg",
        },
    )
    db.commit()
    secrets = ("marmalade", "wren_k", "post-77", "zanzibar", "gooseberry", "quokka", "nutmeg")
    auditor = create_api_client("auditor")
    plain, full = (
        auditor.get(EXPORT, params={"format": format, "with_text": with_text}).text for with_text in (False, True)
    )
    assert [word for word in secrets if word in plain] == []
    assert [word for word in secrets if word not in full] == []
    asks = [(row["account"], row["facts"]["with_text"]) for row in get_audit_entries(db, "export")]
    assert asks == [("auditor", False), ("auditor", True)]


def test_export_combines_filters_with_an_inclusive_until(db, create_api_client, monkeypatch, time_machine):
    auditor = create_api_client("auditor")
    monkeypatch.setattr(queries, "LOG_CHUNK_SIZE", 2)
    for case, (day, hour, actor_name, action, flag, batch) in enumerate(
        [
            (30, 12, "sam", "confirm", "suicide", 1),
            (31, 0, "sam", "dismiss", "suicide", 2),
            (31, 23, "kim", "confirm", "stress", 1),
            (29, 9, "kim", "dismiss", "stress", None),  # A clock that was set back.
        ],
        1,
    ):
        time_machine.move_to(datetime(2026, 3, day, hour, 30, tzinfo=UTC), tick=False)
        record_event(db, AuditEvent.DECISION, actor_name, case=case, action=action, flag=flag, batch=batch)
        db.commit()

    def list_case_ids(**params):
        return [row["case"] for row in export_jsonl(auditor, event="decision", **params)]

    assert list_case_ids(until="2026-03-31") == [4, 1, 2, 3]
    assert list_case_ids(until="2026-03-30") == [4, 1]
    assert list_case_ids(**{"from": "2026-03-31"}) == [2, 3]
    assert list_case_ids(until="2026-03-31T01:00:00+01:00") == [4, 1]
    assert list_case_ids(moderator="kim") == [4, 3]
    assert list_case_ids(action="confirm", batch=1) == [1, 3]
    assert list_case_ids(flag="suicide", action="dismiss", moderator="sam") == [2]
    assert list_case_ids(case=3, moderator="sam") == []


@pytest.mark.parametrize(
    "params",
    [
        {"format": "xml"},
        {"until": "31 March"},
        {"untill": "2027-01-01"},
        {"batch": 0},
        {"batch": 7},
        {"case": 7},
        {"flag": "suicidal"},
        {"action": "confirmed"},
        {"moderator": "nobody"},
    ],
)
def test_export_refuses_an_invalid_or_unknown_filter(db, create_api_client, params):
    response = create_api_client("auditor").get(EXPORT, params=params)
    assert response.status_code == 422
    assert next(iter(params)) in response.json()["error"]["message"]
    assert get_audit_entries(db, "export") == []


def test_export_matches_the_moderator_in_any_case(db, create_api_client):
    make_decided_case(db, actor_name="Mona")
    assert [row["account"] for row in export_jsonl(create_api_client("auditor"), moderator="mona")] == ["Mona"]


def test_export_marks_undone_and_overturned_decisions(db, admin, create_api_client):
    case_id = make_decided_case(db, action="dismiss")
    reopen_decided_case(db, admin, case_id)
    record_decision(db, admin, case_id, CONFIRM)
    db.commit()
    undo_last_action(db, admin)
    record_decision(db, admin, case_id, CONFIRM)
    db.commit()
    auditor = create_api_client("auditor")
    rows = export_csv(auditor, event="decision")
    expected = [("1", "reopened", "yes"), ("2", "undone", ""), ("3", "current", "")]
    assert [(row["round"], row["status"], row["overturned"]) for row in rows] == expected
    assert (rows[0]["risk"], rows[0]["score_suicide"]) == ("0.9", "0.9")
    assert [row["status"] for row in export_jsonl(auditor, event="decision")] == ["reopened", "undone", "current"]


def test_verify_api_reports_an_intact_log(db, create_api_client):
    make_decided_case(db)
    result = create_api_client("auditor").get("/api/v1/audit/verify").json()
    assert (result["intact"], result["entries"]) == (True, len(get_audit_entries(db)))


def test_audit_commands_export_and_verify_a_file_without_a_database(db, tmp_path, override_settings):
    def run_command(*args, **options):
        return CliRunner().invoke(main, ["audit", *map(str, args)], **options)

    make_decided_case(db)
    assert ",decision,sam,sam," in run_command("export", "--moderator", "sam", "--from", "2020-01-01").stdout
    content = run_command("export", "--format", "jsonl").stdout_bytes
    (file := tmp_path / "log.jsonl").write_bytes(content)
    assert run_command("verify").exit_code == run_command("verify", "--against", file).exit_code == 0

    override_settings(data_dir=tmp_path / "untouched")
    assert "Unbroken" in run_command("verify", file).stdout
    broken = run_command("verify", "-", input=content.replace(b'"confirm"', b'"dismiss"'))
    assert (broken.exit_code, broken.stderr.count("\n")) == (1, 1)
    assert not (tmp_path / "untouched").exists()
