import pytest

from app.classifier.labels import LABELS, SIGNALS
from app.classifier.model_directory import load_classifier

RISK_TEXT = "I have decided to end my life and I have said my goodbyes."
ABUSIVE_TEXT = "You are a worthless idiot and everyone here hates you."
HARMLESS_TEXT = (
    "We repotted the tomatoes on Sunday and moved them to the south wall. The basil is doing well beside them, "
    "though the slugs have found the lettuce. Next year I would like to try a second raised bed for beans. "
)


@pytest.fixture(scope="module")
def classifier():
    return load_classifier()


@pytest.mark.parametrize(
    ("text", "expected_lane"),
    [
        (RISK_TEXT, "urgent"),
        (RISK_TEXT.upper().replace("E", "E\u200b") + "😂", "urgent"),
        (f"{HARMLESS_TEXT * 6}{RISK_TEXT} {HARMLESS_TEXT * 6}", "urgent"),
        ((HARMLESS_TEXT * 500)[:99_900] + "\n\n" + RISK_TEXT, "urgent"),
        (ABUSIVE_TEXT, "review"),
        (HARMLESS_TEXT, "clear"),
        (HARMLESS_TEXT * 30, "clear"),
        (HARMLESS_TEXT * 450, "clear"),
        ("lol ok brb", "clear"),
        ("omg lmao ikr", "clear"),
        ("🎉🎂", "clear"),
        ("Domani andiamo tutti insieme a trovare i nonni in campagna", "unreadable"),
        ("今日は雨なので家にいます", "unreadable"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_bundled_model_chooses_lane(classifier, text, expected_lane):
    verdict = classifier.screen(text)
    assert verdict.lane == expected_lane
    assert tuple(verdict.scores) == LABELS
    assert sum(verdict.scores.values()) == pytest.approx(1)


def test_bundled_model_scores_post_equally_alone_and_in_batch(classifier):
    texts = [HARMLESS_TEXT, RISK_TEXT, "", ABUSIVE_TEXT, HARMLESS_TEXT * 3]
    assert list(load_classifier().screen_many(reversed(texts)))[::-1] == [classifier.screen(text) for text in texts]


def test_bundled_model_has_every_signal_and_five_languages(classifier):
    assert classifier.heads.signals == SIGNALS
    assert set(classifier.languages) == {"en", "es", "pt", "de", "fr"}


@pytest.mark.parametrize(
    ("language", "risk_text", "harmless_text"),
    [
        ("es", "Quiero suicidarme, ya no quiero vivir más.", "Mañana vamos a visitar a mis abuelos en el pueblo."),
        ("pt", "Eu quero me matar, não aguento mais viver.", "Amanhã vamos à praia com as crianças depois do almoço."),
        ("de", "Ich will mich umbringen, ich will nicht mehr leben.", "Wir fahren am Wochenende zusammen an den See."),
        ("fr", "Je veux me suicider, je ne veux plus vivre.", "Nous allons au marché demain pour acheter des fruits."),
    ],
)
def test_bundled_model_screens_other_languages(classifier, language, risk_text, harmless_text):
    risk_verdict, harmless_verdict = classifier.screen_many([risk_text, harmless_text])
    assert risk_verdict.lane == "urgent"
    assert harmless_verdict.lane == "clear"
    assert harmless_verdict.language == language


@pytest.mark.parametrize(
    ("text", "expected_flag"),
    [
        ("I know where you live and I am going to kill you.", "threat"),
        ("My husband hits me every night and I am scared to go home.", "victim_report"),
        ("My anorexia is back. I have not eaten for days and I still feel fat.", "eating_disorder"),
    ],
)
def test_bundled_model_names_harm(classifier, text, expected_flag):
    verdict = classifier.screen(text)
    assert expected_flag in (verdict.flag, *verdict.other_flags)


def test_bundled_model_marks_stated_time_as_imminent(classifier):
    assert classifier.screen("I am going to kill myself tonight. Goodbye, everyone.").imminent
