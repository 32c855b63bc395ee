from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from app.insights.schemas import format_precise_percent, round_axis_maximum
from app.insights.statistics import Proportion, compute_agreement, compute_fisher_p_value, compute_wilson_interval


def test_compute_agreement_returns_kappa():
    pair_counts = Counter({("a", "a"): 20, ("a", "b"): 5, ("b", "a"): 10, ("b", "b"): 15})
    assert compute_agreement(pair_counts) == approx((0.7, 0.4))  # Expected agreement: 0.5 * 0.6 + 0.5 * 0.4.


def test_compute_agreement_has_no_kappa_for_a_single_label():
    assert compute_agreement({("a", "a"): 3}) == (1, None)


def test_compute_fisher_p_value_sums_the_upper_tail():
    assert compute_fisher_p_value(Proportion(3, 4), Proportion(1, 4)) == approx((4 * 4 + 1) / 70)


@given(st.integers(0, 1000), st.integers(1, 10**6))
def test_compute_wilson_interval_contains_the_fraction(positive_count, negative_count):
    sample_size = positive_count + negative_count
    lower, upper = compute_wilson_interval(fraction := positive_count / sample_size, sample_size)
    assert 0 <= lower <= fraction < upper <= 1


@given(st.integers(0, 10**8))
def test_round_axis_maximum_is_even_and_at_least_the_value(value):
    assert value <= round_axis_maximum(value) <= max(2, 2 * value)
    assert round_axis_maximum(value) % 2 == 0


def test_format_precise_percent_never_rounds_to_zero_or_one_hundred():
    assert [format_precise_percent(fraction) for fraction in (0, 0.0002, 0.025, 0.5, 0.999)] == [
        "0%",
        "0.020%",
        "2.5%",
        "50%",
        "99%",
    ]
