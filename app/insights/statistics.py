"""Closed-form statistics of counts. Importing scipy.stats would cost each web process a second and 80 MB."""

from collections import Counter
from collections.abc import Mapping
from math import comb, sqrt
from statistics import NormalDist
from typing import NamedTuple


class Proportion(NamedTuple):
    positive_count: int
    total_count: int

    @property
    def fraction(self) -> float:
        return self.positive_count / self.total_count


def compute_wilson_interval(fraction: float, sample_size: float, confidence: float = 0.95) -> tuple[float, float]:
    """Return the Wilson score interval, which remains valid for a small `fraction` or `sample_size`."""
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    center = fraction + z * z / (2 * sample_size)
    half_width = z * sqrt(fraction * (1 - fraction) / sample_size + (z / (2 * sample_size)) ** 2)
    lower, upper = ((center + sign * half_width) / (1 + z * z / sample_size) for sign in (-1, 1))
    return lower if fraction > 0 else 0.0, upper if fraction < 1 else 1.0


def compute_agreement(pair_counts: Mapping[tuple[str, str], int]) -> tuple[float, float | None]:
    """Return the observed agreement and Cohen's kappa. Kappa is None if only one label occurs."""
    total = sum(pair_counts.values())
    first_counts, second_counts = Counter[str](), Counter[str]()
    for (first_label, second_label), count in pair_counts.items():
        first_counts[first_label] += count
        second_counts[second_label] += count
    observed = sum(pair_counts.get((label, label), 0) for label in first_counts) / total
    expected = sum(count * second_counts[label] for label, count in first_counts.items()) / total**2
    return observed, (observed - expected) / (1 - expected) if expected < 1 else None


def compute_fisher_p_value(higher: Proportion, lower: Proportion) -> float:
    """Return the p-value of Fisher's exact test, one-sided, for the hypothesis that `higher` exceeds `lower`."""
    positive_count = higher.positive_count + lower.positive_count
    combination_count = sum(
        comb(higher.total_count, count) * comb(lower.total_count, positive_count - count)
        for count in range(higher.positive_count, min(higher.total_count, positive_count) + 1)
    )
    return combination_count / comb(higher.total_count + lower.total_count, positive_count)
