"""The names of classes, signals, flags and lanes, and their display titles."""

from enum import StrEnum

SUICIDE = "suicide"
THREAT = "threat"
VICTIM_REPORT = "victim_report"
EATING_DISORDER = "eating_disorder"
OTHER_DISTRESS = "other_distress"
OTHER_ABUSE = "other_abuse"
NONE = "none"
CONDITIONS = ("anxiety", "bipolar", "stress", "personality_disorder")
BULLYING = ("age_bullying", "ethnicity_bullying", "gender_bullying", "religion_bullying")

# The paper's ten mutually exclusive classes.
LABELS = (SUICIDE, *CONDITIONS, *BULLYING, NONE)
# Independent probabilities. Every model has REQUIRED_SIGNALS, and may lack any of the others.
SIGNALS = ("risk", "imminent", "threat", "abuse", "distress", "eating_disorder", "victim_report")
REQUIRED_SIGNALS = ("risk", "abuse", "distress")
FLAGS = (SUICIDE, THREAT, VICTIM_REPORT, EATING_DISORDER, *CONDITIONS, OTHER_DISTRESS, *BULLYING, OTHER_ABUSE)
URGENT_FLAGS = (SUICIDE, THREAT)
SIGNAL_BY_FLAG = {
    SUICIDE: "risk",
    THREAT: "threat",
    VICTIM_REPORT: "victim_report",
    EATING_DISORDER: "eating_disorder",
    **dict.fromkeys((*CONDITIONS, OTHER_DISTRESS), "distress"),
    **dict.fromkeys((*BULLYING, OTHER_ABUSE), "abuse"),
}
# The key of the second threshold on `risk`: from it up to the first, a post goes to review with the flag `suicide`.
POSSIBLE_RISK = "possible_risk"

# A title describes the post, never the person.
TITLES = {
    SUICIDE: "Possible suicide risk",
    THREAT: "Possible threat or incitement",
    VICTIM_REPORT: "Possible report of being harmed",
    EATING_DISORDER: "Language associated with an eating disorder",
    "anxiety": "Language associated with anxiety",
    "bipolar": "Language associated with bipolar disorder",
    "stress": "Language associated with stress",
    "personality_disorder": "Language associated with personality disorder",
    OTHER_DISTRESS: "Language associated with distress",
    "age_bullying": "Possible age-related bullying",
    "ethnicity_bullying": "Possible abuse about ethnicity",
    "gender_bullying": "Possible abuse about gender or sexuality",
    "religion_bullying": "Possible abuse about religion",
    OTHER_ABUSE: "Possible abuse",
    NONE: "Nothing of concern",
}
SHORT_TITLES = {
    SUICIDE: "Suicide risk",
    THREAT: "Threat",
    VICTIM_REPORT: "Victim report",
    EATING_DISORDER: "Eating disorder",
    "anxiety": "Anxiety",
    "bipolar": "Bipolar",
    "stress": "Stress",
    "personality_disorder": "Personality disorder",
    OTHER_DISTRESS: "Other distress",
    "age_bullying": "Age bullying",
    "ethnicity_bullying": "Ethnicity bullying",
    "gender_bullying": "Gender bullying",
    "religion_bullying": "Religion bullying",
    OTHER_ABUSE: "Other abuse",
    NONE: "None",
}
SIGNAL_TITLES = {
    "risk": "Suicide risk",
    "imminent": "Imminent risk",
    "threat": "Threat",
    "abuse": "Abuse",
    "distress": "Distress",
    "eating_disorder": "Eating disorder",
    "victim_report": "Victim report",
}

# The paper's names for the classes, and their near variants.
LABEL_ALIASES = {
    "suicidal": SUICIDE,
    "non_suicide": NONE,
    "non_suicidal": NONE,
    **{name.replace("bullying", suffix): name for name in BULLYING for suffix in ("cb", "cyberbullying")},
}


def normalize_label(raw_label: str) -> str:
    """Return the canonical spelling of `raw_label`, which may have any case, spaces or hyphens, or be an alias."""
    name = "_".join(raw_label.lower().replace("-", " ").split())
    return LABEL_ALIASES.get(name, name)


class Lane(StrEnum):
    URGENT = "urgent"
    REVIEW = "review"
    UNREADABLE = "unreadable"
    CLEAR = "clear"


QUEUE_LANES = (Lane.URGENT, Lane.REVIEW, Lane.UNREADABLE)
