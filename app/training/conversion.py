"""Converts a Hugging Face checkpoint to a model directory that needs no torch, and compares the two."""

import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from app.classifier.checkpoint import (
    CHECKPOINT_THRESHOLDS,
    IDENTITY_HEADS,
    build_checkpoint_classifier,
    load_checkpoint_encoder,
)
from app.classifier.labels import Lane
from app.classifier.model import Classifier
from app.classifier.model_directory import ModelConfig, load_classifier, move_model_files
from app.classifier.verdict import Verdict
from app.training.export import write_model_directory
from app.training.onnx_files import trace_module


@dataclass(frozen=True)
class ConversionReport:
    post_count: int
    same_label_fraction: float
    same_lane_fraction: float
    mean_difference: float  # The mean of each post's largest difference in a probability.
    max_difference: float
    lost_urgent_count: int
    speedup: float

    def __str__(self) -> str:
        return (
            f"Agreement with the original on {self.post_count:,} posts: "
            f"same label {self.same_label_fraction:.1%}, same lane {self.same_lane_fraction:.1%}\n"
            "A post's largest change in a probability: "
            f"mean {self.mean_difference:.3f}, most {self.max_difference:.3f}\n"
            f"Urgent before and not after: {self.lost_urgent_count:,}\n"
            f"Speed: {self.speedup:.1f} times the original's"
        )


def convert_checkpoint(name: str, texts: list[str], output_directory: Path) -> ConversionReport:
    """Compare the two models on `texts`. The model appears in `output_directory` only once it is complete."""
    encoder = load_checkpoint_encoder(name)
    config = ModelConfig(window_tokens=encoder.splitter.max_tokens, thresholds=CHECKPOINT_THRESHOLDS)
    with TemporaryDirectory(dir=output_directory) as temporary_directory:
        graph = trace_module(encoder, encoder.splitter)
        write_model_directory(Path(temporary_directory), graph, encoder.splitter, IDENTITY_HEADS, config)
        report = _compare_classifiers(build_checkpoint_classifier(encoder), load_classifier(temporary_directory), texts)
        move_model_files(Path(temporary_directory), output_directory)
    return report


def _compare_classifiers(original: Classifier, converted: Classifier, texts: list[str]) -> ConversionReport:
    original_verdicts, original_seconds = _time_screening(original, texts, "Original")
    converted_verdicts, converted_seconds = _time_screening(converted, texts, "Converted")
    pairs = list(zip(original_verdicts, converted_verdicts, strict=True))
    differences = np.array(
        [abs(np.subtract(_list_probabilities(before), _list_probabilities(after))).max() for before, after in pairs]
    )
    return ConversionReport(
        post_count=len(pairs),
        same_label_fraction=sum(before.label == after.label for before, after in pairs) / len(pairs),
        same_lane_fraction=sum(before.lane == after.lane for before, after in pairs) / len(pairs),
        mean_difference=float(differences.mean()),
        max_difference=float(differences.max()),
        lost_urgent_count=sum(before.lane == Lane.URGENT != after.lane for before, after in pairs),
        speedup=original_seconds / converted_seconds,
    )


def _time_screening(classifier: Classifier, texts: list[str], title: str) -> tuple[list[Verdict], float]:
    start = time.perf_counter()
    verdicts = list(tqdm(classifier.screen_many(texts), title, len(texts), unit="post", delay=3, mininterval=5))
    return verdicts, time.perf_counter() - start


def _list_probabilities(verdict: Verdict) -> list[float]:
    return [*verdict.scores.values(), *verdict.signals.values()]
