"""A post in JSON, as `screener score` prints it and the API returns it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypedDict

from app.classifier.labels import Lane
from app.classifier.verdict import Verdict


class Highlight(TypedDict):
    """`text[start:end]`, counted in code points, and its SHAP value for the flag, in log-odds."""

    start: int
    end: int
    weight: float


class PostJson(TypedDict):
    source: str
    id: str | None
    text: str
    author: str | None
    created_at: str | None
    label: str | None
    scores: dict[str, float] | None
    signals: dict[str, float] | None
    risk: float | None
    abuse: float | None
    lane: Lane | None
    flag: str | None
    other_flags: list[str] | None
    imminent: bool | None
    confidence: float | None
    language: str | None
    highlights: list[Highlight] | None


def build_post_json(
    *,
    source: str,
    id: str | None,
    text: str,
    author: str | None,
    created_at: datetime | None,
    verdict: Verdict | None,
    highlights: Sequence[Highlight] | None = None,
) -> PostJson:
    """The verdict's fields are null until the post is screened, and `highlights` until it is explained."""
    return {
        "source": source,
        "id": id,
        "text": text,
        "author": author,
        "created_at": created_at.astimezone(UTC).isoformat().replace("+00:00", "Z") if created_at else None,
        "label": verdict.label if verdict else None,
        "scores": verdict.scores if verdict else None,
        "signals": verdict.signals if verdict else None,
        "risk": verdict.risk if verdict else None,
        "abuse": verdict.abuse if verdict else None,
        "lane": verdict.lane if verdict else None,
        "flag": verdict.flag if verdict else None,
        "other_flags": list(verdict.other_flags) if verdict else None,
        "imminent": verdict.imminent if verdict else None,
        "confidence": verdict.confidence if verdict else None,
        "language": verdict.language if verdict else None,
        "highlights": None if highlights is None else list(highlights),
    }
