"""Previews what other thresholds would have done to recent posts, from their stored scores."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from sqlalchemy import Row, case, func, or_, select
from sqlalchemy.orm import Session

from app.classifier.labels import NONE, POSSIBLE_RISK, SIGNALS, SUICIDE, URGENT_FLAGS, Lane
from app.classifier.lanes import Thresholds, Triage, apply_thresholds, get_lowest_thresholds
from app.core.clock import get_utc_now
from app.posts.models import Post
from app.posts.queries import POSTED_AT
from app.review.cases.queries import IS_CURRENT_DECISION
from app.review.models import Case, Decision
from app.screenings.active_model import get_base_model, get_current_tuning
from app.screenings.models import Screening, Tuning
from app.screenings.queries import build_current_screening_join
from app.tuning.thresholds import build_threshold_overrides, get_shipped_thresholds

PREVIEW_DAYS = 14
MAX_PREVIEW_POSTS = 5000
MAX_PREVIEW_DECISIONS = 2000

_SIGNAL_COLUMNS = [getattr(Screening, signal) for signal in SIGNALS]


@dataclass(slots=True)
class ThresholdEffect:
    """The effect of a change on one threshold's cases. The first three fields are cases a day."""

    current_rate: float = 0
    added_rate: float = 0
    dropped_rate: float = 0
    confirmed_count: int = 0
    missed_case_ids: list[int] = field(default_factory=list)  # Confirmed, and found only by the current thresholds.
    newly_found_count: int = 0  # Confirmed, and found only by the new thresholds.


@dataclass(slots=True)
class ThresholdPreview:
    effects: dict[str, ThresholdEffect]
    post_count: int = 0
    posts_per_day: float = 0
    outdated_count: int = 0  # Of `post_count`, those scored by other heads than the ones in use.

    @property
    def current_rate(self) -> float:
        return sum(effect.current_rate for effect in self.effects.values())

    @property
    def new_rate(self) -> float:
        return self.current_rate + sum(effect.added_rate - effect.dropped_rate for effect in self.effects.values())

    @property
    def missed_count(self) -> int:
        return len({case_id for effect in self.effects.values() for case_id in effect.missed_case_ids})


def preview_thresholds(
    db: Session, requested: Mapping[str, float], max_posts: int = MAX_PREVIEW_POSTS
) -> ThresholdPreview:
    """Compare the thresholds in use with the same ones updated by `requested`."""
    tuning, base_thresholds = get_current_tuning(db), get_base_model().thresholds
    current = {**base_thresholds, **tuning.thresholds}
    new = {**base_thresholds, **build_threshold_overrides({**tuning.thresholds, **requested})}
    preview = ThresholdPreview({key: ThresholdEffect() for key in get_shipped_thresholds()})
    _add_daily_rates(db, preview, tuning, current, new, max_posts)
    _add_confirmed_cases(db, preview, current, new)
    return preview


def _classify_row(row: Row[*tuple[Any, ...]], thresholds: Thresholds) -> Triage:
    """Use the signals that both the stored screening and the model in use have."""
    signals = {name: value for name in SIGNALS if name in thresholds and (value := getattr(row, name)) is not None}
    return apply_thresholds(row.scores, signals, thresholds)


def _get_threshold_key(triage: Triage) -> str | None:
    """Return the key of the threshold that gives a post its lane and flag."""
    if not triage.flags:
        return None
    return POSSIBLE_RISK if triage.flags[0] == SUICIDE and triage.lane == Lane.REVIEW else triage.flags[0]


def _add_daily_rates(
    db: Session, preview: ThresholdPreview, tuning: Tuning, current: Thresholds, new: Thresholds, max_posts: int
) -> None:
    """The period ends at the newest post, so that an archive can be previewed too."""
    newest = db.scalar(select(POSTED_AT).where(get_utc_now() >= POSTED_AT).order_by(POSTED_AT.desc()).limit(1))
    if newest is None:
        return
    is_in_period = (newest >= POSTED_AT) & (newest - timedelta(days=PREVIEW_DAYS) < POSTED_AT)
    oldest = db.scalar(select(POSTED_AT).order_by(POSTED_AT).limit(1)) or newest
    day_count = min(max((newest - oldest) / timedelta(days=1), 1), PREVIEW_DAYS)
    preview.posts_per_day = (db.scalar(select(func.count()).select_from(Post).where(is_in_period)) or 0) / day_count

    # Parsing the class scores is the slow part, so they are selected only for posts that reach some threshold.
    reaches_threshold = or_(
        *(
            getattr(Screening, signal) >= threshold
            for thresholds in (current, new)
            for signal, threshold in get_lowest_thresholds(thresholds).items()
        )
    )
    rows = db.execute(
        select(Screening.model_version, case((reaches_threshold, Screening.scores)).label("scores"), *_SIGNAL_COLUMNS)
        .select_from(Post)
        .outerjoin(Screening, build_current_screening_join())
        .where(is_in_period)
        .order_by(POSTED_AT.desc())
        .limit(max_posts)
    ).all()
    version_counts = Counter[str](row[0] for row in rows if row[0])
    preview.post_count = version_counts.total()
    current_count = sum(version_counts[version] for version in _list_versions_with_same_heads(db, tuning))
    preview.outdated_count = preview.post_count - current_count
    for row in rows:
        if row[1] is None:
            continue
        old_key, new_key = (_get_threshold_key(_classify_row(row, thresholds)) for thresholds in (current, new))
        rate = preview.posts_per_day / preview.post_count
        if old_key:
            preview.effects[old_key].current_rate += rate
            preview.effects[old_key].dropped_rate += rate * (new_key != old_key)
        if new_key:
            preview.effects[new_key].added_rate += rate * (new_key != old_key)


def _list_versions_with_same_heads(db: Session, tuning: Tuning) -> set[str]:
    tunings = db.scalars(select(Tuning).filter_by(base=tuning.base, refit_id=tuning.refit_id))
    return {tuning.version, *(other.version for other in tunings), *([] if tuning.refit_id else [tuning.base])}


def _add_confirmed_cases(db: Session, preview: ThresholdPreview, current: Thresholds, new: Thresholds) -> None:
    """Suicide risk and threats count as found only in the urgent lane, and anything else in any lane.

    A confirmed suicide risk also counts under POSSIBLE_RISK, where it is found in any lane.
    """
    latest_ids = select(Decision.id).order_by(Decision.id.desc()).limit(MAX_PREVIEW_DECISIONS).correlate(None)
    rows = db.execute(
        select(Case.id, Decision.label, Screening.scores, *_SIGNAL_COLUMNS)
        .select_from(Decision)
        .join(Case, IS_CURRENT_DECISION)
        .join(Post, Post.id == Case.id)
        .join(Screening, build_current_screening_join())
        .where(Decision.id.in_(latest_ids), Decision.label != NONE)
        .order_by(Decision.id.desc())
    )
    for row in rows:
        old_lane = _classify_row(row, current).lane
        new_lane = old_lane if new == current else _classify_row(row, new).lane
        for key in (SUICIDE, POSSIBLE_RISK) if row.label == SUICIDE else (row.label,):
            if effect := preview.effects.get(key):
                found_lanes = (Lane.URGENT,) if key in URGENT_FLAGS else (Lane.URGENT, Lane.REVIEW)
                was_found, is_found = old_lane in found_lanes, new_lane in found_lanes
                effect.confirmed_count += 1
                effect.newly_found_count += is_found and not was_found
                if was_found and not is_found:
                    effect.missed_case_ids.append(row.id)
