from dataclasses import replace

import pytest

from app.classifier.labels import FLAGS, TITLES, Lane
from app.classifier.lanes import build_unscored_verdict
from app.explainer.summary import build_summary, get_risk_tier, select_flag_to_explain
from tests.explainer.factories import build_highlight, build_verdict

TEXT = "I am so tired\r\nof it all and I want to die"


def test_build_summary_quotes_strongest_phrases_first():
    highlights = [build_highlight(TEXT, "tired\r\nof it", 1), build_highlight(TEXT, "want to die", 4)]
    summary = build_summary(TEXT, build_verdict(), highlights)
    assert summary.endswith("The words that weighed most were “want to die” and “tired of it”.")


def test_build_summary_quotes_adjacent_highlights_as_one_phrase():
    highlights = [build_highlight(TEXT, "I want", 1), build_highlight(TEXT, "to die", 4)]
    assert build_summary(TEXT, build_verdict(), highlights).endswith("“I want to die”.")


@pytest.mark.parametrize("flag", FLAGS)
def test_build_summary_describes_flag_without_repeating_headline(flag):
    summary = build_summary(TEXT, build_verdict(flag), None)
    assert summary.startswith(("The post seems", "The wording"))
    assert TITLES[flag].lower() not in summary.lower()
    assert "%" not in summary


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        (build_verdict(imminent=True), "a time, a plan or a goodbye"),
        (build_verdict(), "seems to state a risk"),
        (build_verdict(lane=Lane.REVIEW), "The evidence is weak"),
        (build_verdict("other_abuse", confidence=0.4), "The evidence is weak"),
        (
            build_verdict("threat", other_flags=("suicide", "other_abuse")),
            "also found signs of suicide risk and abuse.",
        ),
        (build_verdict("bipolar", signals={"risk": 0.4}), "weaker signs of suicide risk."),
        (build_verdict(signals={"distress": 0.4}), "weaker signs of distress."),
        (build_verdict(language="es"), "appears to be in Spanish."),
        (build_verdict(None, signals={"abuse": 0.1}), "did not flag this post. Its strongest signal, for abuse,"),
        (build_verdict("custom_category"), "does not come from the model"),
    ],
)
def test_build_summary_reports_verdict_detail(verdict, expected):
    assert expected in build_summary(TEXT, verdict, [])


def test_build_summary_mentions_each_signal_once():
    verdict = build_verdict(signals={"distress": 0.9}, other_flags=("other_distress",))
    assert build_summary(TEXT, verdict, None).count("distress") == 1


@pytest.mark.parametrize(
    ("text", "verdict", "expected"),
    [
        (TEXT, None, "The model failed"),
        (TEXT, build_unscored_verdict(Lane.UNREADABLE), "The model failed"),
        ("https://example.org/a", build_unscored_verdict(Lane.UNREADABLE), "does not open links"),
        (TEXT, build_verdict(None, lane=Lane.UNREADABLE), "a language that the model does not read"),
        (TEXT, build_verdict(None, lane=Lane.UNREADABLE, language="pl"), "appears to be in Polish"),
    ],
)
def test_build_summary_gives_cause_of_unreadable_post(text, verdict, expected):
    summary = build_summary(text, verdict, None)
    assert expected in summary
    assert summary.endswith("It needs a person to read it.")


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        (build_verdict(imminent=True), "imminent"),
        (build_verdict(), "stated"),
        (build_verdict(lane=Lane.REVIEW), "possible"),
        (build_verdict("threat", other_flags=("suicide",)), "possible"),
        (build_verdict("threat"), None),
    ],
)
def test_get_risk_tier(verdict, expected):
    assert get_risk_tier(verdict) == expected


def test_select_flag_to_explain_prefers_flag_to_higher_signal():
    assert select_flag_to_explain(build_verdict(confidence=0.3, signals={"abuse": 0.9})) == "suicide"


def test_select_flag_to_explain_uses_only_available_signals():
    verdict = replace(build_verdict(None), signals={"risk": 0.1, "abuse": 0.2})
    assert select_flag_to_explain(verdict) == "other_abuse"
