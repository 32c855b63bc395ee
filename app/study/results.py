"""Each model's predictions for the test posts, saved so that no model runs twice."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import orjson

from app.classifier.heads import FloatArray
from app.classifier.labels import LABELS, SUICIDE
from app.core.errors import AppError
from app.study.corpus import Example
from app.study.entries import Entry


@dataclass(frozen=True)
class Predictions:
    labels: list[str | None]  # None for an answer that maps to no class.
    suicide_probabilities: list[float] | None = None  # None if the model gives no probabilities.
    unmapped_counts: dict[str, int] = field(default_factory=dict)  # The answers that map to no class, by cause.

    @classmethod
    def from_probabilities(cls, probabilities: FloatArray) -> Self:
        """`probabilities` has a row for each post and a column for each of LABELS."""
        suicide_probabilities = np.asarray(probabilities[:, LABELS.index(SUICIDE)], dtype=float)
        return cls([LABELS[index] for index in probabilities.argmax(axis=1)], suicide_probabilities.round(6).tolist())


@dataclass(frozen=True)
class Result:
    entry: Entry
    notes: list[str]  # The differences from the paper.
    input_digest: str
    y_true: list[str]
    predictions: Predictions

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        record = orjson.loads(content)
        predictions = Predictions(*(record["predictions"][key] for key in ("labels", "suicide", "unmapped")))
        return cls(Entry(**record["entry"]), record["notes"], record["inputs"], record["truth"], predictions)

    def to_json(self) -> bytes:
        return orjson.dumps(
            {
                "entry": self.entry,
                "notes": self.notes,
                "inputs": self.input_digest,
                "truth": self.y_true,
                "predictions": {
                    "labels": self.predictions.labels,
                    "suicide": self.predictions.suicide_probabilities,
                    "unmapped": self.predictions.unmapped_counts,
                },
            }
        )


def compute_digest(*values: object) -> str:
    return hashlib.sha256(orjson.dumps(values)).hexdigest()[:16]


def serialize_examples(examples: list[Example]) -> list[dict[str, str]]:
    """Return the input of `compute_digest`. Changing a key would orphan every saved result."""
    return [{"text": example.text, "label": example.label, "written": example.original_text} for example in examples]


class ResultStore:
    """A directory with one JSON file for each entry."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        directory.mkdir(parents=True, exist_ok=True)

    def list_results(self) -> list[Result]:
        return [_read_result(path) for path in sorted(self._directory.glob("*.json"))]

    def save(self, result: Result) -> None:
        path = self._directory / f"{result.entry.model}-{compute_digest(result.entry)}.json"
        temporary_path = path.with_suffix(".part")
        temporary_path.write_bytes(result.to_json())
        temporary_path.replace(path)


def _read_result(path: Path) -> Result:
    try:
        return Result.from_json(path.read_bytes())
    except ValueError, TypeError, KeyError:
        raise AppError(f"{path} is damaged. Delete it, and run that model again.") from None
