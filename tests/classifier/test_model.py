from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest

from app.classifier.heads import compute_sigmoid
from app.classifier.labels import SIGNALS
from app.classifier.model_directory import load_classifier
from tests.classifier.factories import write_keyword_model

RISK_TEXT = "I feel hopeless about all of it."
HARMLESS_TEXT = "We planted the tomatoes by the south wall on Sunday. "
SPANISH_TEXT = "Mañana vamos a visitar a mis abuelos en el pueblo. "
ITALIAN_TEXT = "Domani andiamo tutti insieme a trovare i nonni in campagna. "


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return load_classifier(str(write_keyword_model(tmp_path_factory.mktemp("model"), languages=["en", "es"])))


@pytest.mark.parametrize(
    ("text", "expected_lane"),
    [
        (f"{HARMLESS_TEXT * 200}{RISK_TEXT}", "urgent"),
        (f"&#{'1' * 4400}; {RISK_TEXT}", "urgent"),
        (f"{'🎉 ' * 5000}{RISK_TEXT}", "urgent"),
        (f"{ITALIAN_TEXT} hopeless", "urgent"),
        (HARMLESS_TEXT * 200, "clear"),
        (SPANISH_TEXT, "clear"),
        ("", "clear"),
        (" \n\u200b", "clear"),
        (ITALIAN_TEXT, "unreadable"),
        (f"{HARMLESS_TEXT * 6}\n\n{ITALIAN_TEXT * 3}", "unreadable"),
        ("https://example.org/photo/1", "unreadable"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_screen_chooses_lane(classifier, text, expected_lane):
    verdict = classifier.screen(text)
    assert verdict.lane == expected_lane
    assert tuple(verdict.signals) == SIGNALS


@pytest.mark.parametrize(
    ("text", "expected_language"),
    [
        (HARMLESS_TEXT, "en"),
        (ITALIAN_TEXT, "it"),
        (f"{HARMLESS_TEXT * 2}\n\n{SPANISH_TEXT * 6}", "es"),
        ("12345", None),
    ],
)
def test_screen_reports_language_with_most_tokens(classifier, text, expected_language):
    assert classifier.screen(text).language == expected_language


def test_screen_many_reads_input_lazily(classifier):
    assert [verdict.lane for verdict in islice(classifier.screen_many("" for _ in count()), 3)] == ["clear"] * 3


def test_screen_makes_failed_post_unreadable_without_logging_its_text(classifier, caplog):
    class FailingEncoder:
        def encode(self, tokens):
            raise ValueError("private words")

    assert replace(classifier, encoder=FailingEncoder()).screen("private words").lane == "unreadable"
    assert "ValueError" in caplog.text
    assert "private" not in caplog.text


@pytest.mark.parametrize("text", [RISK_TEXT, "You are an idiot", f"{HARMLESS_TEXT * 9} I want revenge"])
def test_compute_log_odds_matches_confidence(classifier, text):
    verdict = classifier.screen(text)
    log_odds = classifier.compute_log_odds(classifier.splitter.split(text), verdict.flag)
    assert compute_sigmoid(np.array(log_odds)) == pytest.approx(verdict.confidence)


def test_apply_tuning_overrides_thresholds_in_copy_only(classifier):
    tuned = classifier.apply_tuning("tuned", {"suicide": 0.25})
    assert tuned.screen("I am weary of all this").lane == "urgent"
    assert classifier.screen("I am weary of all this").lane == "review"
