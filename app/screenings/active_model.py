"""The model in use: the base model's files, with the heads and thresholds that admins have chosen for it."""

from functools import cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.classifier.heads import Heads
from app.classifier.model import Classifier
from app.classifier.model_directory import load_classifier
from app.core.db import begin_transaction
from app.core.settings import get_settings
from app.screenings.models import Tuning

_load_cached_classifier = cache(load_classifier)


def get_base_model() -> Classifier:
    return _load_cached_classifier(get_settings().model)


def get_current_tuning(db: Session) -> Tuning:
    """Return the latest tuning of the base model. Heads fit only their own encoder, so a new base starts untuned."""
    base = get_base_model().version
    latest = db.scalar(select(Tuning).filter_by(base=base).order_by(Tuning.number.desc()).limit(1))
    return latest or Tuning(base=base, number=0, refit_id=None, thresholds={})


def build_tuned_model(db: Session) -> Classifier:
    tuning = get_current_tuning(db)
    heads = Heads.from_json(tuning.heads) if tuning.refit_id and tuning.heads else None
    return get_base_model().apply_tuning(tuning.version, tuning.thresholds, heads)


def get_active_model() -> Classifier:
    """Read the tuning on every call, so that a change reaches every worker at once."""
    get_base_model()  # Load the files before taking a database connection.
    with begin_transaction() as db:
        return build_tuned_model(db)
