"""Builds every figure for a period. They read rollup counters, so their cost is independent of the post count."""

from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy.orm import Session

from app.accounts.permissions import Actor
from app.core.clock import get_utc_now
from app.insights.drift import ScoreShift, build_score_distribution_figure, compute_score_shifts, select_drifted_shifts
from app.insights.misses import build_estimated_misses_figure
from app.insights.outcomes import (
    build_agreement_figure,
    build_calibration_figure,
    build_confirm_rate_by_flag_figure,
    build_confirm_rate_by_version_figure,
    build_recategorization_figure,
)
from app.insights.schemas import Figure
from app.insights.workload import (
    build_flags_per_day_figure,
    build_open_cases_figure,
    build_posts_per_day_figure,
    build_time_to_decision_figure,
)
from app.policy.service import load_policy
from app.review.policy import SlaSettings
from app.rollups.measures import read_measures


@dataclass(frozen=True, slots=True)
class Dashboard:
    first_day: date
    last_day: date
    drifted_shifts: list[ScoreShift]
    sections: dict[str, dict[str, Figure]]

    @property
    def figures(self) -> dict[str, Figure]:
        """All figures, by the name of their CSV file."""
        return {name: figure for section in self.sections.values() for name, figure in section.items()}


def build_dashboard(db: Session, actor: Actor, day_count: int) -> Dashboard:
    """Cover the last `day_count` UTC days, including today."""
    last_day = get_utc_now().date()
    first_day = last_day - timedelta(days=day_count - 1)
    measures = read_measures(db, first_day, last_day)
    shifts = compute_score_shifts(db, last_day)
    sections = {
        "Workload": {
            "waiting": build_open_cases_figure(db, actor),
            "time-to-decision": build_time_to_decision_figure(measures, load_policy(db, SlaSettings)),
            "posts": build_posts_per_day_figure(db, first_day, last_day),
            "flags": build_flags_per_day_figure(db, first_day, last_day),
        },
        "Decisions": {
            "confirmed-by-flag": build_confirm_rate_by_flag_figure(measures),
            "recategorized": build_recategorization_figure(measures),
            "confirmed-by-version": build_confirm_rate_by_version_figure(measures),
            "agreement": build_agreement_figure(measures),
        },
        "The model": {
            "calibration": build_calibration_figure(measures),
            "misses": build_estimated_misses_figure(measures),
            "scores": build_score_distribution_figure(shifts),
        },
    }
    return Dashboard(first_day, last_day, select_drifted_shifts(shifts), sections)
