"""Whether the database's files can still hold erased text."""

from datetime import datetime
from enum import StrEnum, auto

from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.queries import get_entry, get_latest_entry_number
from app.core.db import build_insert
from app.privacy.models import ScrubState

_STATE_ROW_ID = 1


class ResidualDataStatus(StrEnum):
    """What may be left of erased posts in the database's files."""

    NONE = auto()
    UNTIL_SCRUBBED = auto()
    UNTIL_COMPACTED = auto()

    @property
    def advice(self) -> str | None:
        return _ADVICE_BY_STATUS.get(self)


_ADVICE_BY_STATUS = {
    ResidualDataStatus.UNTIL_SCRUBBED: (
        "The database is busy or the disk is full, so its files may still hold erased text. "
        "A worker tries to clear it every minute. If this lasts, run `screener privacy compact`."
    ),
    ResidualDataStatus.UNTIL_COMPACTED: (
        "The database is too large to rewrite without delaying new posts, so its unused space may hold erased text. "
        "Run `screener privacy compact` at a quiet time."
    ),
}


def get_scrub_state(db: Session) -> ScrubState:
    initial_state = ScrubState(scrubbed_through=0, compacted_through=0, timed_out_through=0)
    return db.get(ScrubState, _STATE_ROW_ID, populate_existing=True) or initial_state


def update_scrub_state(db: Session, **column_values: object) -> None:
    insert = build_insert(ScrubState).values(id=_STATE_ROW_ID, **column_values)
    db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=column_values))


def get_residual_data_status(db: Session) -> ResidualDataStatus:
    state, last_erasure = get_scrub_state(db), get_latest_entry_number(db, [AuditEvent.ERASURE])
    if state.compacted_through >= last_erasure:
        return ResidualDataStatus.NONE
    if state.timed_out_through >= last_erasure:
        return ResidualDataStatus.UNTIL_COMPACTED
    return ResidualDataStatus.UNTIL_SCRUBBED


def get_entry_time(db: Session, entry_number: int) -> datetime:
    return datetime.fromisoformat(get_entry(db, entry_number).time)
