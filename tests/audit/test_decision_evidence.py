import csv
import io

from app.review.cases.service import open_cases
from app.review.decisions.service import record_decision
from app.screenings.service import store_screenings
from testkit.posts import make_post, make_verdict
from tests.support.audit import export_audit_log, get_audit_entries
from tests.support.queue import CONFIRM


def test_decision_entry_holds_signals_imminence_and_other_flags(db, moderator, create_session_client):
    verdict = make_verdict("urgent", confidence=0.8, imminent=True, other_flags=["victim_report"])
    [case] = open_cases(db, store_screenings(db, "test-model", {make_post(db): verdict}))
    record_decision(db, moderator, case.id, CONFIRM)

    [entry] = get_audit_entries(db, "decision")
    assert entry["scores"]["signals"] == verdict.signals
    assert entry["scores"]["imminent"] is True
    assert entry["scores"]["other_flags"] == ["victim_report"]
    rows = csv.DictReader(io.StringIO(export_audit_log("csv").decode("utf-8-sig")))
    assert next(row for row in rows if row["event"] == "decision")["victim_report"] == "0.8"
    html = create_session_client("auditor").get(f"/log/{entry['entry']}").text
    assert "<dt>Victim report score</dt><dd>80%</dd>" in html
