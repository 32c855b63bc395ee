"""The thresholds that an admin can set, and their limits. A threshold's key is a flag or POSSIBLE_RISK."""

from collections.abc import Mapping

from app.classifier.labels import FLAGS, POSSIBLE_RISK, SHORT_TITLES, SUICIDE, URGENT_FLAGS
from app.classifier.lanes import get_threshold
from app.core.errors import AppError
from app.screenings.active_model import get_base_model

MIN_THRESHOLD = 0.01
_DECIMAL_DIGITS = 3  # Admins type tenths of a percent.

THRESHOLD_TITLES = {SUICIDE: "Suicide risk", POSSIBLE_RISK: "Possible suicide risk"} | {
    flag: SHORT_TITLES[flag] for flag in FLAGS
}


def get_shipped_thresholds() -> dict[str, float]:
    """Return the base model's threshold for each key that it supports, in display order."""
    classifier = get_base_model()
    thresholds = {flag: get_threshold(classifier.thresholds, flag) for flag in classifier.flags}
    thresholds |= classifier.thresholds
    return {key: round(thresholds[key], _DECIMAL_DIGITS) for key in THRESHOLD_TITLES if key in thresholds}


def get_max_threshold(key: str) -> float:
    """A threshold of 1 turns a flag off, which is not allowed for suicide risk or threats."""
    shipped = get_shipped_thresholds()
    if key == POSSIBLE_RISK:
        return shipped[SUICIDE]
    return min(round((1 + shipped[key]) / 2, _DECIMAL_DIGITS), 0.999) if key in URGENT_FLAGS else 1


def build_threshold_overrides(thresholds: Mapping[str, float]) -> dict[str, float]:
    """Return those of `thresholds` that differ from the shipped ones. Raise AppError for one outside its limits."""
    shipped, overrides = get_shipped_thresholds(), {}
    for key, value in thresholds.items():
        if key not in shipped:
            raise AppError(f"The model in use has no threshold for {THRESHOLD_TITLES[key].lower()}.")
        if (value := round(value, _DECIMAL_DIGITS)) == shipped[key]:
            continue
        maximum = get_max_threshold(key)
        if not MIN_THRESHOLD <= value <= maximum:
            reason = " The urgent lane cannot be turned off." if key in URGENT_FLAGS and value > maximum else ""
            limits = f"{MIN_THRESHOLD:.0%} and {maximum * 100:g}%"
            raise AppError(f"The threshold for {THRESHOLD_TITLES[key].lower()} must lie between {limits}.{reason}")
        overrides[key] = value
    return overrides


def parse_threshold_percentages(percentages: Mapping[str, str]) -> dict[str, float]:
    """Convert values such as "62.5" or "62.5%" to fractions."""
    fractions = {}
    for key, text in percentages.items():
        if key not in THRESHOLD_TITLES:
            raise AppError(f"{key[:40]!r} is not one of the flags {', '.join(THRESHOLD_TITLES)}.")
        try:
            fractions[key] = round(float(text.removesuffix("%")) / 100, _DECIMAL_DIGITS)
        except ValueError:
            title = THRESHOLD_TITLES[key].lower()
            raise AppError(f"The threshold for {title} must be a percentage, such as 62.5.") from None
    return fractions
