"""Executes a refit or a rescreen under a lease, and records its failure."""

import logging
from collections.abc import Callable
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from app.core.db import begin_transaction
from app.core.errors import AppError
from app.core.leases import MAX_JOB_ATTEMPTS, Lease, LeaseManager
from app.tuning.enums import TuningRunState
from app.tuning.models import TuningRun

logger = logging.getLogger(__name__)


class LeaseLostError(Exception):
    """The run was cancelled, or another worker has acquired it."""


def execute_next_run[Run: TuningRun](run_type: type[Run], execute: Callable[[Run, Lease], None]) -> bool:
    """Lease the running row of `run_type` and pass it to `execute`. Return False if none is available."""
    leases = LeaseManager(run_type.id, run_type.leased_until, run_type.attempts)
    with begin_transaction() as db:
        if (lease := leases.acquire_next(db, select(run_type.id).where(run_type.running.is_(True)))) is None:
            return False
        run = db.get_one(run_type, lease.id)
    try:
        if lease.attempt > MAX_JOB_ATTEMPTS:
            raise AppError(f"It was interrupted {MAX_JOB_ATTEMPTS} times.")
        execute(run, lease)
    except LeaseLostError:
        pass
    except OperationalError:
        raise  # The database is unavailable. The lease expires, and the run is retried.
    except AppError as error:
        _mark_failed(run, lease, str(error))
    except Exception:
        logger.exception("%s %d failed.", run_type.__name__, run.id)
        _mark_failed(run, lease, "It failed. The server's log has the details.")
    return True


def release_run(db: Session, run: TuningRun, lease: Lease, *, is_done: bool, **values: Any) -> None:
    """Write `values` and release the lease. Raise LeaseLostError, which rolls `db` back, if it is no longer held."""
    if is_done:
        values |= {"state": TuningRunState.DONE, "running": None}
    if not lease.release(db, type(run).running.is_(True), **values):
        raise LeaseLostError


def _mark_failed(run: TuningRun, lease: Lease, message: str) -> None:
    with begin_transaction() as db:
        lease.release(db, type(run).running.is_(True), state=TuningRunState.FAILED, running=None, error=message)
