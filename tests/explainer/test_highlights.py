from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from app.classifier.labels import FLAGS, LABELS, REQUIRED_SIGNALS, Lane
from app.classifier.model_directory import load_classifier
from app.classifier.windows import Window
from app.explainer.attribution import compute_word_values
from app.explainer.highlights import build_highlights, compute_highlights
from app.explainer.word_tree import list_words

AT_RISK_POST = "Work was long today, and honestly I just want to kill myself."
TASKS = ["painted the shed", "picked the beans", "fixed the gate", "baked some bread", "washed the car"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
HARMLESS_TEXT = " ".join(f"On {day} we {task} and had lunch with the neighbours." for day in DAYS for task in TASKS)


@pytest.fixture(scope="module")
def classifier():
    return load_classifier()


def list_phrases(classifier, text):
    """Return the highlighted phrases for `suicide`, in descending order of weight."""
    highlights = sorted(compute_highlights(classifier, text, "suicide"), key=lambda highlight: -highlight["weight"])
    return [text[highlight["start"] : highlight["end"]] for highlight in highlights]


def build_phrases(text, value_by_word):
    """Return the phrases that are highlighted if the words have the given SHAP values, and all others have 0."""
    words = list_words(text, [Window(0, len(text), ())])
    values = np.array([value_by_word.get(text[word.start : word.end], 0.0) for word in words])
    return [text[highlight["start"] : highlight["end"]] for highlight in build_highlights(text, words, values)]


@pytest.mark.parametrize("prefix", ["", "😂😂 ", "👩‍👩‍👧‍👦 ", "Hello.\r\n\r\n", "Café, cafe\u0301, İ, ﬁ &amp; ß. "])
def test_compute_highlights_offsets_count_code_points(classifier, prefix):
    assert list_phrases(classifier, prefix + AT_RISK_POST)[0].endswith("kill myself")


def test_compute_word_values_sum_to_floored_log_odds(classifier):
    _, values = compute_word_values(classifier, AT_RISK_POST, "suicide")
    log_odds = [classifier.compute_log_odds(classifier.splitter.split(text), "suicide") for text in (AT_RISK_POST, "")]
    full_score, empty_score = np.logaddexp(log_odds, -7)
    assert values.sum() == pytest.approx(full_score - empty_score)


def test_compute_highlights_deletion_removes_urgent_lane(classifier):
    remainder = AT_RISK_POST
    for phrase in list_phrases(classifier, AT_RISK_POST):
        remainder = remainder.replace(phrase, "")
    assert classifier.screen(AT_RISK_POST).lane == Lane.URGENT
    assert classifier.screen(remainder).lane != Lane.URGENT


def test_compute_highlights_finds_one_sentence_in_long_post(classifier):
    text = f"{HARMLESS_TEXT} {AT_RISK_POST} {HARMLESS_TEXT}"
    phrases = list_phrases(classifier, text)
    assert "kill myself" in phrases[0]
    assert len("".join(phrases)) < len(text) / 10


def test_compute_highlights_covers_at_most_one_third_of_long_post(classifier):
    text = "I want to die. Suicide is all that I think about. I will kill myself. " * 12
    assert 0 < len("".join(list_phrases(classifier, text))) <= len(text) / 3


def test_compute_highlights_excludes_links_and_handles(classifier):
    assert "@" not in "".join(list_phrases(classifier, "kill @sam_99 myself https://example.org/@die"))


@pytest.mark.parametrize("flag", ["threat", "victim_report", "eating_disorder", "custom_category"])
def test_compute_highlights_returns_nothing_for_missing_signal(classifier, flag):
    heads = classifier.heads
    rows = [heads.outputs.index(output) for output in (*LABELS, *REQUIRED_SIGNALS)]
    heads = replace(heads, signals=REQUIRED_SIGNALS, weights=heads.weights[rows], bias=heads.bias[rows])
    assert compute_highlights(replace(classifier, heads=heads), AT_RISK_POST, flag) == []


@pytest.mark.parametrize("flag", FLAGS)
def test_compute_highlights_accepts_every_flag(classifier, flag):
    assert all(highlight["weight"] > 0 for highlight in compute_highlights(classifier, AT_RISK_POST, flag))


@given(
    st.lists(st.sampled_from(["die", "I", "want", "…", "\r\n", " ", "😂", "\u200b", "é", ".", "x" * 50]), max_size=20)
)
@example([])
@example(["die"])
def test_compute_highlights_are_ordered_disjoint_and_positive(classifier, parts):
    text = "".join(parts)
    highlights = compute_highlights(classifier, text, "suicide")
    assert all(0 <= highlight["start"] < highlight["end"] <= len(text) for highlight in highlights)
    assert all(highlight["weight"] > 0 for highlight in highlights)
    assert all(left["end"] <= right["start"] for left, right in pairwise(highlights))


@pytest.mark.parametrize(
    ("text", "word", "expected"),
    [
        ("honestly im done with school", "im", "im done"),
        ("some days I want to disappear forever", "to", "to disappear"),
        ("my stepdad hits me when he drinks", "me", "hits me"),
        ("some days I could kill myself honestly", "kill", "kill myself"),
        ("honestly I don’t want to live like this", "live", "don’t want to live"),
        ("sorry, I can't do this, goodbye", "do", "I can't do this"),
        ("esta noche me voy a matar de verdad", "matar", "me voy a matar"),
        ("ya no puedo más, estoy cansada de todo", "de", "cansada de todo"),
        ("eu não quero viver assim, desculpa", "quero", "não quero viver"),
        ("ich werde mich bald umbringen, tut mir leid", "umbringen,", "mich bald umbringen"),
        ("ich hasse die Schule und alle Lehrer", "die", "die Schule"),
        ("some days I would rather die honestly", "die", "die"),
        ("ce soir je vais me tuer, désolé", "tuer,", "me tuer"),
    ],
)
def test_build_highlights_extends_word_to_phrase(text, word, expected):
    assert build_phrases(text, {word: 1.0}) == [expected]


def test_build_highlights_omits_isolated_function_word():
    assert build_phrases("Me. Hopeless today.", {"Me.": 2.0, "Hopeless": 1.0}) == ["Hopeless"]


def test_build_highlights_joins_adjacent_phrases_of_similar_value():
    assert build_phrases("so tired of life lately", {"tired": 1.0, "of": 0.8, "life": 1.0}) == ["tired of life"]


def test_build_highlights_keeps_weak_neighbour_separate():
    assert build_phrases("cold dark hopeless day", {"cold": 0.6, "dark": 8.0, "hopeless": 5.0}) == [
        "cold",
        "dark hopeless",
    ]


def test_build_highlights_omits_weak_function_word():
    assert build_phrases("what a hopeless day", {"a": 1.0, "hopeless": 8.0}) == ["hopeless"]


def test_build_highlights_splits_phrases_at_punctuation():
    assert build_phrases("tired, hopeless", {"tired,": 1.0, "hopeless": 1.0}) == ["tired", "hopeless"]


def test_build_highlights_omits_negligible_word():
    assert build_phrases("rainy hopeless morning", {"rainy": 0.1, "hopeless": 8.0}) == ["hopeless"]
