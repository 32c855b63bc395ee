"""The test model's two stages have different default logits, which shows which stage produced a verdict."""

import math

import pytest

from app.classifier.model_directory import load_classifier
from tests.classifier.factories import write_two_stage_model

FIRST_STAGE_RISK = pytest.approx(1 / (1 + math.exp(5)))
ENCODER_RISK = pytest.approx(1 / (1 + math.exp(6)))
HARMLESS_TEXT = "We planted the tomatoes by the south wall on Sunday. "
SPANISH_TEXT = "Mañana vamos a visitar a mis abuelos en el pueblo. "


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return load_classifier(str(write_two_stage_model(tmp_path_factory.mktemp("model"))))


def test_first_stage_clears_harmless_english(classifier):
    verdict = classifier.screen(HARMLESS_TEXT)
    assert verdict.lane == "clear"
    assert verdict.risk == FIRST_STAGE_RISK


@pytest.mark.parametrize("text", [SPANISH_TEXT, "12345", f"{HARMLESS_TEXT * 2}\n\n{SPANISH_TEXT * 2}"])
def test_first_stage_skips_other_and_unknown_languages(classifier, text):
    assert classifier.screen(text).risk == ENCODER_RISK


@pytest.mark.parametrize("keyword", ["revenge", "idiot", "panic"])
def test_first_stage_passes_flagged_post_to_encoder(classifier, keyword):
    assert classifier.screen(f"{HARMLESS_TEXT} {keyword}").risk == ENCODER_RISK


def test_first_stage_leaves_every_window_to_encoder_when_one_is_flagged(classifier):
    text = f"{HARMLESS_TEXT * 2}\n\n{HARMLESS_TEXT * 2} revenge"
    assert classifier.screen(text) == classifier.apply_tuning("full", {}, classifier.heads).screen(text)


def test_first_stage_passes_possible_risk_to_encoder(classifier):
    assert classifier.screen("I am weary of all this").signals["abuse"] == ENCODER_RISK


def test_first_stage_passes_post_within_margin_to_encoder(tmp_path):
    # The logit of `possible_risk` is -1.39, which is 3.61 above the first stage's.
    assert load_classifier(str(write_two_stage_model(tmp_path, margin=3.7))).screen(HARMLESS_TEXT).risk == ENCODER_RISK


@pytest.mark.parametrize("key", ["risk", "possible_risk", "suicide", "threat", "age_bullying", "other_distress"])
def test_first_stage_follows_lowered_threshold(classifier, key):
    classifier.screen(HARMLESS_TEXT)  # Fills the original's cache, which the copy must not inherit.
    assert classifier.apply_tuning("tuned", {key: 0.015}).screen(HARMLESS_TEXT).risk == ENCODER_RISK


def test_first_stage_stays_enabled_with_raised_threshold(classifier):
    assert classifier.apply_tuning("tuned", {"abuse": 0.9}).screen(HARMLESS_TEXT).risk == FIRST_STAGE_RISK


def test_first_stage_is_disabled_by_refitted_heads(classifier):
    assert classifier.apply_tuning("refit", {}, classifier.heads).screen(HARMLESS_TEXT).risk == ENCODER_RISK
