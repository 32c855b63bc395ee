"""Helpers that write and read the audit log."""

from app.audit.export import Format, export_log
from app.audit.reading import Filter, whole_chain
from app.audit.rows import as_row
from app.review.decisions import Ruling, decide
from app.review.terms import Action
from testkit.users import make_user
from tests.support.cases import make_case


def get_audit_entries(db, event=None):
    """Commit `db` and return the audit entries of type `event` (default: all) as export rows with text."""
    db.commit()
    return [as_row(entry, with_text=True) for entry in whole_chain(with_text=True) if event in (None, entry.event)]


def export_audit_log(format="jsonl", with_text=False, **filters):
    return b"".join(export_log("ada", Format(format), Filter(**filters), with_text=with_text))


def make_decided_case(db, actor_name="sam", action="confirm", note=None, label=None, **case_fields):
    """Create, decide and commit a case, and return its id. `case_fields` are passed to `make_case`."""
    actor = make_user("moderator", actor_name)
    case_id = make_case(db, **case_fields)
    decide(db, actor, case_id, Ruling(Action(action), label, note))
    db.commit()
    return case_id
