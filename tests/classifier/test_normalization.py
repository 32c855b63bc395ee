import pytest

from app.classifier.normalization import normalize_text

PLAIN_TEXT = "i can't go on like this"


@pytest.mark.parametrize(
    "variant",
    [
        PLAIN_TEXT.upper(),
        PLAIN_TEXT.replace(" ", "\n"),
        PLAIN_TEXT.replace("i", "i\u200b"),
        PLAIN_TEXT.replace("o", "o\xad"),
        PLAIN_TEXT.replace("'", "’"),
        PLAIN_TEXT.replace("'", "&#39;"),
        PLAIN_TEXT.replace("like", "ｌｉｋｅ"),
        PLAIN_TEXT.replace("this", "𝐭𝐡𝐢𝐬"),
        PLAIN_TEXT.replace("e", "\u0435"),
        f"@sam {PLAIN_TEXT} https://example.org/a?b=1",
    ],
)
def test_normalize_text_unifies_equivalent_spellings(variant):
    assert normalize_text(variant) == PLAIN_TEXT


def test_normalize_text_drops_overlong_character_reference():
    assert normalize_text(f"&#{'1' * 4400}; {PLAIN_TEXT}") == PLAIN_TEXT


def test_normalize_text_replaces_emoji_with_name():
    assert normalize_text("bye😭😭😭") == "bye :loudly crying face:"


def test_normalize_text_keeps_words_after_emoji_limit():
    assert normalize_text("😭 " * 50 + PLAIN_TEXT) == ":loudly crying face: " * 3 + PLAIN_TEXT


def test_normalize_text_shortens_repeated_letters_and_punctuation_but_not_digits():
    assert normalize_text("sooooo tired!!!! 1000 times") == "soo tired! 1000 times"


@pytest.mark.parametrize("text", ["сегодня хорошо", "mañana não größe été"])
def test_normalize_text_keeps_other_scripts_and_diacritics(text):
    assert normalize_text(text) == text
