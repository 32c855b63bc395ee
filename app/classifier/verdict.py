"""The classifier's result for one post."""

from dataclasses import dataclass

from app.classifier.labels import Lane


@dataclass(frozen=True, slots=True)
class Verdict:
    label: str  # The most probable of LABELS.
    scores: dict[str, float]  # The probability of each of LABELS.
    signals: dict[str, float]  # The probability of each of SIGNALS that the model has.
    lane: Lane
    flag: str | None
    confidence: float | None  # The probability of the signal behind `flag`.
    imminent: bool = False
    other_flags: tuple[str, ...] = ()  # Further flags whose thresholds the post reached, most serious first.
    language: str | None = None  # ISO 639-1.

    @property
    def risk(self) -> float:
        return self.signals["risk"]

    @property
    def abuse(self) -> float:
        return self.signals["abuse"]
