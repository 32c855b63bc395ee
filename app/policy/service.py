"""Loads and saves policy sections. Each feature declares its own section."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.db import build_insert
from app.policy.models import StoredPolicySection
from app.policy.schemas import PolicySection


def load_policy[Section: PolicySection](db: Session, section_type: type[Section]) -> Section:
    """Return the stored section, with defaults for the fields that have no stored value."""
    value = db.scalar(select(StoredPolicySection.value).where(StoredPolicySection.key == section_type.key))
    return section_type.model_validate(value or {})


def save_policy(db: Session, actor_name: str, section: PolicySection) -> None:
    """Store `section`, and record the changed fields in the audit log."""
    old_values, new_values = load_policy(db, type(section)).model_dump(mode="json"), section.model_dump(mode="json")
    statement = build_insert(StoredPolicySection).values(key=section.key, value=new_values)
    db.execute(statement.on_conflict_do_update(index_elements=["key"], set_={"value": new_values}))
    changes = {
        name: {"from": old_values[name], "to": new} for name, new in new_values.items() if new != old_values[name]
    }
    if changes:
        record_event(db, AuditEvent.SETTINGS, actor_name, details={"section": section.key, "changes": changes})
