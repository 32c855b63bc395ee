"""The training targets that each label implies. A label may leave the class, or any signal, unknown."""

from typing import NamedTuple

from app.classifier.labels import BULLYING, CONDITIONS, NONE, OTHER_ABUSE, OTHER_DISTRESS, SUICIDE, normalize_label


class Target(NamedTuple):
    class_label: str | None
    signals: dict[str, float]  # A missing signal is unknown, and is left out of the loss.


_NO_RISK = {"risk": 0.0, "imminent": 0.0}
_NO_ABUSE = {"abuse": 0.0, "threat": 0.0}
_NO_DISTRESS = {"distress": 0.0, "eating_disorder": 0.0}
_NO_VICTIM = {"victim_report": 0.0}
_HARMLESS = _NO_RISK | _NO_ABUSE | _NO_DISTRESS | _NO_VICTIM
_ABUSE = _NO_RISK | _NO_DISTRESS | {"abuse": 1.0}

TARGETS = {
    # The ten classes. A condition often comes with suicide risk, but most such posts state none.
    SUICIDE: Target(SUICIDE, _NO_ABUSE | {"risk": 1.0}),
    NONE: Target(NONE, _HARMLESS),
    **{label: Target(label, _NO_RISK | _NO_ABUSE | {"distress": 1.0}) for label in CONDITIONS},
    **{label: Target(label, _ABUSE) for label in BULLYING},
    # Severity labels, which describe what the text itself states.
    "imminent": Target(SUICIDE, _NO_ABUSE | {"risk": 1.0, "imminent": 1.0}),
    "risk": Target(SUICIDE, _NO_ABUSE | {"risk": 1.0, "imminent": 0.02}),
    "possible_risk": Target(None, _NO_ABUSE | {"risk": 0.35, "imminent": 0.02}),
    "threat": Target(None, _HARMLESS | {"abuse": 1.0, "threat": 1.0}),
    "incitement": Target(None, _HARMLESS | {"abuse": 1.0, "threat": 1.0}),
    "victim_report": Target(None, _NO_RISK | _NO_ABUSE | {"eating_disorder": 0.0, "victim_report": 1.0}),
    "eating_disorder": Target(None, _NO_RISK | _NO_ABUSE | _NO_VICTIM | {"eating_disorder": 1.0}),
    "distress": Target(None, _HARMLESS | {"risk": 0.01, "distress": 1.0}),
    "abuse": Target(None, _HARMLESS | {"abuse": 1.0}),
    "rude": Target(None, _HARMLESS | {"abuse": 0.25}),
    # Flags that are none of the four kinds.
    OTHER_ABUSE: Target(NONE, _HARMLESS | {"abuse": 1.0}),
    OTHER_DISTRESS: Target(NONE, _HARMLESS | {"distress": 1.0}),
    # Partial labels of public collections.
    "suicide_forum": Target(SUICIDE, _NO_ABUSE | {"risk": 0.85}),  # About three in four such posts state a risk.
    "depression": Target(None, _NO_ABUSE),
    "hate": Target(None, _ABUSE | _NO_VICTIM),  # It may also be a threat.
    "not_abuse": Target(None, _NO_ABUSE),
    "offensive": Target(None, _NO_RISK | _NO_DISTRESS | _NO_VICTIM),
    "not_sexist": Target(None, _NO_RISK | _NO_DISTRESS),
    "unknown": Target(None, {}),  # Useful only with a teacher.
}


def parse_label(raw_label: str) -> str | None:
    """Return the key of TARGETS that `raw_label` spells, or None."""
    label = normalize_label(raw_label)
    return label if label in TARGETS else None
