from click.testing import CliRunner

from app.cli import main
from app.parsers import ParseOptions
from app.policy.schemas import SourceRules
from app.policy.service import save_policy
from app.review.decisions.tasks import decide_selected_cases, undo_last_action
from app.training.labelled_files import read_labelled_rows
from app.tuning.queries import sample_cleared_texts
from app.tuning.tasks.training_data import iter_training_decisions
from testkit.users import make_user
from tests.support.audit import get_audit_entries, make_decided_case
from tests.support.cases import make_case
from tests.support.queue import CONFIRM, DISMISS


def get_labels_by_text():
    return {decision.text: decision.label for decision in iter_training_decisions(chunk_size=2)}


def test_export_command_writes_a_file_that_the_trainer_reads_exactly(db, tmp_path):
    make_decided_case(db, text="=1+1, and\r\nthen “more” 🙂")
    make_decided_case(db, text="a harmless mention", action="dismiss")
    make_decided_case(db, text="reported, and missed", lane="clear", reported=True, label="other_abuse")
    file = tmp_path / "decisions.jsonl"
    file.write_bytes(CliRunner().invoke(main, ["tuning", "export"]).stdout_bytes)
    assert [(row.text, row.label) for row in read_labelled_rows(file, ParseOptions(), print)] == [
        ("reported, and missed", "other_abuse"),
        ("a harmless mention", "none"),
        ("=1+1, and\r\nthen “more” 🙂", "suicide"),
    ]
    assert [entry["action"] for entry in get_audit_entries(db, "export")] == ["training_file"]


def test_iter_training_decisions_skips_undone_open_and_unreadable_cases(db):
    make_decided_case(db, text="stands")
    make_decided_case(db, text="en otro idioma", lane="unreadable", action="dismiss")
    make_decided_case(db, text="taken back")
    undo_last_action(db, make_user("moderator", "sam"))
    make_case(db, "still open")
    db.commit()
    assert get_labels_by_text() == {"stands": "suicide"}


def test_iter_training_decisions_skips_bulk_dismissals_and_counts_a_raid_once(db, moderator):
    decide_selected_cases(db, moderator, [make_case(db, "swept away", "review")], DISMISS)
    raid = [
        make_case(db, "the same cruel line posted by many accounts today", "review", "other_abuse") for _ in range(4)
    ]
    decide_selected_cases(db, moderator, raid, CONFIRM)
    assert [decision.label for decision in iter_training_decisions(chunk_size=2)] == ["other_abuse"]


def test_training_data_omits_an_excluded_source(db):
    for source in ("forum", "chat"):
        make_decided_case(db, text=f"decided on {source}", source=source)
        make_case(db, f"cleared on {source}", "clear", source=source)
    save_policy(db, "ada", SourceRules(excluded_sources=["chat"]))
    db.commit()
    assert list(get_labels_by_text()) == ["decided on forum"]
    assert sample_cleared_texts(db, 10) == ["cleared on forum"]
