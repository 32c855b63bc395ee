"""Coverage: which flags have a reviewer, given users' opt-outs, and which content the model does not screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.accounts.models import User
from app.accounts.permissions import ROLE_PERMISSIONS, Actor, Permission, Role
from app.audit.enums import AuditEvent
from app.audit.service import SYSTEM_ACTOR_NAME, record_event
from app.classifier.labels import FLAGS
from app.policy.categories import validate_flag
from app.screenings.models import Screening

Theme = Literal["auto", "light", "dark"]

_REVIEWER_ROLES = [role for role, permissions in ROLE_PERMISSIONS.items() if Permission.REVIEW in permissions]
_NEVER_SCREENED = ("images, video and audio", "grooming")
_OPTIONAL_SIGNALS = {Screening.threat: "threats of violence", Screening.eating_disorder: "eating disorders"}
# More than one, because the screening of a post that could not be scored has no optional signals.
_RECENT_SCREENING_COUNT = 10


@dataclass(frozen=True, slots=True)
class FlagCoverage:
    flag: str
    moderators: list[str]
    admins: list[str]
    # Admins count only in a team without moderators, because they may never open the queue.
    is_gap: bool


def list_reviewers(db: Session) -> Sequence[User]:
    """Return the active users who can claim a case or own a follow-up."""
    return db.scalars(select(User).where(User.active, User.role.in_(_REVIEWER_ROLES)).order_by(User.name)).all()


def list_flag_coverage(db: Session) -> list[FlagCoverage]:
    reviewers = list_reviewers(db)
    has_moderators = any(user.role == Role.MODERATOR for user in reviewers)
    coverage = []
    for flag in FLAGS:
        users = [user for user in reviewers if flag not in user.avoided_flags]
        moderators = [user.name for user in users if user.role == Role.MODERATOR]
        admins = [user.name for user in users if user.role != Role.MODERATOR]
        coverage.append(FlagCoverage(flag, moderators, admins, is_gap=not (moderators if has_moderators else admins)))
    return coverage


def list_uncovered_flags(db: Session) -> list[str]:
    return [coverage.flag for coverage in list_flag_coverage(db) if coverage.is_gap]


def list_unscreened_content_types(db: Session) -> list[str]:
    """Return the kinds of content that are not screened.

    The latest screenings show which signals the workers' model has, so the web process does not load a model.
    """
    statement = select(*_OPTIONAL_SIGNALS).order_by(Screening.id.desc()).limit(_RECENT_SCREENING_COUNT)
    values_by_signal = zip(*db.execute(statement), strict=True)
    missing_content_types = [
        content_type
        for content_type, values in zip(_OPTIONAL_SIGNALS.values(), values_by_signal, strict=False)
        if all(value is None for value in values)
    ]
    return [*_NEVER_SCREENED, *missing_content_types]


def save_preferences(db: Session, actor: Actor, theme: Theme, blur: bool, avoided_flags: Sequence[str]) -> None:
    uncovered_before = list_uncovered_flags(db)
    sorted_flags = sorted(set(map(validate_flag, avoided_flags)), key=FLAGS.index)
    db.execute(update(User).filter_by(id=actor.id).values(theme=theme, blur=blur, avoided_flags=sorted_flags))
    # Opt-outs are private, so the audit log records only their effect on coverage.
    if (uncovered_after := list_uncovered_flags(db)) != uncovered_before:
        changes = {"uncovered": {"from": uncovered_before, "to": uncovered_after}}
        record_event(db, AuditEvent.SETTINGS, SYSTEM_ACTOR_NAME, details={"section": "coverage", "changes": changes})
