"""Typed state that lives as long as one transaction, and can be written just before it commits."""

from typing import ClassVar, override

from sqlalchemy import Engine
from sqlalchemy.orm import Session


class TransactionState:
    """A subclass buffers work for one transaction. A rollback discards it."""

    flush_order: ClassVar[int] = 0  # Lower values are flushed first, and may add to states with higher values.

    def flush(self, db: Session) -> None:
        """Write the buffered work. Called once, before the commit."""


class StatefulSession(Session):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.states: dict[type[TransactionState], TransactionState] = {}

    @override
    def commit(self) -> None:
        while self.states:
            self.states.pop(min(self.states, key=lambda state_type: state_type.flush_order)).flush(self)
        super().commit()

    @override
    def rollback(self) -> None:
        self.states.clear()
        super().rollback()

    @override
    def close(self) -> None:
        self.states.clear()
        super().close()


def get_transaction_state[State: TransactionState](db: Session, state_type: type[State]) -> State:
    """Return the current transaction's instance of `state_type`, creating it on first use."""
    if not isinstance(db, StatefulSession):
        raise TypeError(f"{state_type.__name__} needs a session from `create_session`.")
    state = db.states.get(state_type)
    if not isinstance(state, state_type):
        state = db.states[state_type] = state_type()
    return state
