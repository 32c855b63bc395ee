"""The built-in summary, shown when no language model has written a narrative.

The page's headline already gives the flag and its confidence, so the summary gives neither a title nor a percentage.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from app.classifier.labels import (
    BULLYING,
    CONDITIONS,
    EATING_DISORDER,
    OTHER_ABUSE,
    OTHER_DISTRESS,
    SIGNAL_BY_FLAG,
    SUICIDE,
    THREAT,
    VICTIM_REPORT,
    Lane,
)
from app.classifier.lanes import get_flag_probabilities
from app.classifier.normalization import has_link, normalize_text
from app.classifier.post_json import Highlight
from app.classifier.verdict import Verdict
from app.explainer.language_names import LANGUAGE_NAMES

RiskTier = Literal["imminent", "stated", "possible"]

_MAX_QUOTED_PHRASES = 3
_MAX_QUOTATION_LENGTH = 80
# A signal that raised no flag is mentioned from this probability.
_MIN_MENTIONED_PROBABILITY = 0.25
# Below this confidence, the evidence for a flag is called weak.
_MIN_STRONG_CONFIDENCE = 0.6

_SCORING_FAILED = "The model failed on this post, so it has no scores."
_NEEDS_PERSON = "It needs a person to read it."
_RISK_TIER_SENTENCES: dict[RiskTier, str] = {
    "imminent": "The danger may be immediate: the post seems to mention an attempt, a time, a plan or a goodbye.",
    "stated": "The post seems to state a risk of suicide, not only to hint at one.",
    "possible": "The evidence is weak: the post may hint at suicide, but the model found no clear statement of it.",
}
_FLAG_SENTENCES = {
    THREAT: "The post seems to threaten violence, or to urge someone to die.",
    VICTIM_REPORT: "The post seems to say that someone is being harmed, so its author may be the one who needs help.",
    EATING_DISORDER: "The wording resembles posts about disordered eating, which is not a diagnosis.",
    **dict.fromkeys(CONDITIONS, "The post seems to show distress. The kind is named from its wording, not diagnosed."),
    OTHER_DISTRESS: "The post seems to show distress, of no kind that the model can name.",
    **dict.fromkeys(BULLYING, "The post seems to insult or demean someone for who they are."),
    OTHER_ABUSE: "The post seems to insult or harass someone, in no way that the model can name.",
}
_SIGNAL_NOUNS = {
    "risk": "suicide risk",
    "threat": "a threat",
    "victim_report": "someone being harmed",
    "eating_disorder": "disordered eating",
    "distress": "distress",
    "abuse": "abuse",
}


def select_flag_to_explain(verdict: Verdict) -> str:
    """Return the verdict's flag or, if it has none, the flag of its most probable signal."""
    probabilities = get_flag_probabilities(verdict.scores, verdict.signals)
    return verdict.flag or max(probabilities, key=probabilities.__getitem__)


def select_strongest_highlights(highlights: Sequence[Highlight], count: int) -> list[Highlight]:
    """Return at most `count` of `highlights`, in descending order of weight."""
    return sorted(highlights, key=lambda highlight: -highlight["weight"])[:count]


def get_risk_tier(verdict: Verdict) -> RiskTier | None:
    """Return None unless `suicide` is one of the verdict's flags. A stated risk is always its first flag."""
    if SUICIDE not in (verdict.flag, *verdict.other_flags):
        return None
    if verdict.imminent:
        return "imminent"
    return "stated" if verdict.flag == SUICIDE and verdict.lane == Lane.URGENT else "possible"


def build_summary(text: str, verdict: Verdict | None, highlights: Sequence[Highlight] | None) -> str:
    """`verdict` is None if scoring failed, and `highlights` is None until they are computed."""
    if verdict is None:
        return f"{_SCORING_FAILED} {_NEEDS_PERSON}"
    if verdict.lane == Lane.UNREADABLE:
        return f"{_describe_unreadable_cause(text, verdict)} {_NEEDS_PERSON}"
    sentences = [
        _describe_flag(verdict),
        _describe_highlights(text, highlights or []),
        *_describe_other_signals(verdict),
        _describe_language(verdict),
    ]
    return " ".join(filter(None, sentences))


def _describe_unreadable_cause(text: str, verdict: Verdict) -> str:
    if has_link(text) and not normalize_text(text):
        return "This post has a link and no other text, and the model does not open links."
    if not any(verdict.signals.values()):
        return _SCORING_FAILED
    cause = "All or part of this post is in a language that the model does not read, so its scores mean little."
    return f"{cause} {_describe_language(verdict)}".strip()


def _describe_language(verdict: Verdict) -> str:
    name = LANGUAGE_NAMES.get(verdict.language or "")
    return f"The post appears to be in {name}." if name and verdict.language != "en" else ""


def _describe_flag(verdict: Verdict) -> str:
    if verdict.flag is None:
        nearest_noun = _join_signal_nouns([select_flag_to_explain(verdict)])
        return f"The model did not flag this post. Its strongest signal, for {nearest_noun}, was too weak."
    if verdict.flag == SUICIDE and (tier := get_risk_tier(verdict)):
        return _RISK_TIER_SENTENCES[tier]
    sentence = _FLAG_SENTENCES.get(verdict.flag, "This flag does not come from the model.")
    is_weak = verdict.confidence is not None and verdict.confidence < _MIN_STRONG_CONFIDENCE
    return f"{sentence} The evidence is weak." if is_weak else sentence


def _describe_highlights(text: str, highlights: Sequence[Highlight]) -> str:
    strongest = select_strongest_highlights(_join_adjacent_highlights(text, highlights), _MAX_QUOTED_PHRASES)
    quotations = [_quote_phrase(text[highlight["start"] : highlight["end"]]) for highlight in strongest]
    return f"The words that weighed most were {_join_items(quotations)}." if quotations else ""


def _join_adjacent_highlights(text: str, highlights: Sequence[Highlight]) -> list[Highlight]:
    """Join highlights that only a space separates: on the page they read as one phrase."""
    joined: list[Highlight] = []
    for highlight in sorted(highlights, key=lambda highlight: highlight["start"]):
        if joined and text[joined[-1]["end"] : highlight["start"]] == " ":
            joined[-1]["end"] = highlight["end"]
            joined[-1]["weight"] += highlight["weight"]
        else:
            joined.append(highlight.copy())
    return joined


def _quote_phrase(phrase: str) -> str:
    phrase = " ".join(phrase.split())
    if len(phrase) > _MAX_QUOTATION_LENGTH:
        phrase = f"{phrase[:_MAX_QUOTATION_LENGTH].rsplit(' ', 1)[0]}…"
    return f"“{phrase}”"


def _describe_other_signals(verdict: Verdict) -> list[str]:
    """Return a sentence for `other_flags`, and one for the signals that are notable but raised no flag."""
    described_signals = {SIGNAL_BY_FLAG.get(flag) for flag in (select_flag_to_explain(verdict), *verdict.other_flags)}
    weaker_flags = [
        flag
        for flag, probability in get_flag_probabilities(verdict.scores, verdict.signals).items()
        if SIGNAL_BY_FLAG[flag] not in described_signals and probability >= _MIN_MENTIONED_PROBABILITY
    ]
    other_nouns, weaker_nouns = _join_signal_nouns(verdict.other_flags), _join_signal_nouns(weaker_flags)
    return [
        other_nouns and f"The model also found signs of {other_nouns}.",
        weaker_nouns and f"There are weaker signs of {weaker_nouns}.",
    ]


def _join_signal_nouns(flags: Iterable[str]) -> str:
    return _join_items(_SIGNAL_NOUNS[SIGNAL_BY_FLAG[flag]] for flag in flags if flag in SIGNAL_BY_FLAG)


def _join_items(items: Iterable[str]) -> str:
    """Return the distinct `items` as "a, b and c"."""
    distinct_items = list(dict.fromkeys(items))
    return " and ".join(filter(None, [", ".join(distinct_items[:-1]), *distinct_items[-1:]]))
