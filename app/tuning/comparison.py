"""Compares candidate heads with the heads in use, on posts that neither was trained on. Stored as JSON."""

from collections.abc import Sequence

from pydantic import BaseModel

from app.classifier.heads import Heads
from app.classifier.labels import NONE, SIGNAL_BY_FLAG, Lane
from app.classifier.lanes import Thresholds
from app.tuning.examples import EmbeddedExample

COMPARISON_TITLES = {
    "risk_urgent": "Suicide risk in the urgent lane",
    "risk_queued": "Suicide risk in any lane",
    "threat_urgent": "Threats in the urgent lane",
    "victim_report_queued": "Victim reports flagged",
    "eating_disorder_queued": "Eating disorders flagged",
    "abuse_queued": "Abuse flagged",
    "distress_queued": "Distress flagged",
    "harmless_queued": "Harmless posts flagged",
    "harmless_urgent": "Harmless posts in the urgent lane",
}


class FlagCount(BaseModel):
    """How many of `posts` the current heads, and the candidate heads, put in the lanes in question."""

    posts: int = 0
    current: int = 0
    candidate: int = 0

    @property
    def change(self) -> int:
        return self.candidate - self.current


class FlagCounts(BaseModel):
    risk_urgent: FlagCount
    risk_queued: FlagCount
    # Comparisons stored by version 0.1.0 lack these three.
    threat_urgent: FlagCount = FlagCount()
    victim_report_queued: FlagCount = FlagCount()
    eating_disorder_queued: FlagCount = FlagCount()
    abuse_queued: FlagCount
    distress_queued: FlagCount
    harmless_queued: FlagCount
    harmless_urgent: FlagCount

    @property
    def has_lost_risk(self) -> bool:
        return self.risk_urgent.change < 0 or self.risk_queued.change < 0


class ModelComparison(BaseModel):
    held_out: FlagCounts
    safety: FlagCounts
    cleared: FlagCount  # Recent posts that no moderator saw, and how many of them are queued.

    @property
    def blocked_reason(self) -> str | None:
        for counts, set_name in ((self.safety, "the safety set"), (self.held_out, "your held-out decisions")):
            if counts.has_lost_risk:
                return f"It finds less suicide risk than the model in use, in {set_name}."
        return None


def count_flags(
    examples: Sequence[EmbeddedExample], current: Heads, candidate: Heads, thresholds: Thresholds
) -> FlagCounts:
    """Group `examples` by the signal of their label. A signal that the model lacks is not counted."""
    rows = [
        (
            SIGNAL_BY_FLAG.get(example.label or NONE, NONE),
            example.build_verdict(current, thresholds).lane,
            example.build_verdict(candidate, thresholds).lane,
        )
        for example in examples
    ]

    def count_lanes(signal: str, *lanes: Lane) -> FlagCount:
        matching_rows = [row for row in rows if row[0] == signal and signal in (*current.signals, NONE)]
        return FlagCount(
            posts=len(matching_rows),
            current=sum(current_lane in lanes for _, current_lane, _ in matching_rows),
            candidate=sum(candidate_lane in lanes for _, _, candidate_lane in matching_rows),
        )

    queued = Lane.URGENT, Lane.REVIEW
    return FlagCounts(
        risk_urgent=count_lanes("risk", Lane.URGENT),
        risk_queued=count_lanes("risk", *queued),
        threat_urgent=count_lanes("threat", Lane.URGENT),
        victim_report_queued=count_lanes("victim_report", *queued),
        eating_disorder_queued=count_lanes("eating_disorder", *queued),
        abuse_queued=count_lanes("abuse", *queued),
        distress_queued=count_lanes("distress", *queued),
        harmless_queued=count_lanes(NONE, *queued),
        harmless_urgent=count_lanes(NONE, Lane.URGENT),
    )
