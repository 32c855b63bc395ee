import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.classifier import language
from app.classifier.language import UNDETERMINED, detect_language


@pytest.mark.parametrize(
    "text",
    [
        "i am going to be away this weekend",
        "i don't know what to do anymore",
        "i want to die",
        "gg ez noob team pls report mid",
        "wat u doin l8r, c u tmr",
        "ngl dat was sooooo good fr",
        "meet me at the café on friday 🎉 #finde",
        "we had tacos al pastor in san josé and they were great",
    ],
)
def test_english_and_its_chat_spellings_are_english(text):
    assert detect_language(text) == "en"


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "12345 !!!",
        "😭😭",
        "lol",
        "gg wp",
        "hahahaha xd",
        "asdfghjkl sdfkj qwrtp zxcvb",
        "keanu reeves",
        "#tbt",
    ],
)
def test_too_little_evidence_returns_none(text):
    assert detect_language(text) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("me voy a matar", "es"),
        ("ya no puedo mas", "es"),
        ("quiero suicidarme", "es"),
        ("selbstmord", "de"),
        ("quero morrer", "pt"),
        ("nao aguento mais", "pt"),
        ("ich will sterben", "de"),
        ("ich weiß nicht weiter", "de"),
        ("jveux crever", "fr"),
        ("j'en peux plus", "fr"),
        ("desole pour tout", "fr"),
    ],
)
def test_short_chat_in_a_supported_language_gets_its_code(text, expected):
    assert detect_language(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("jag vill dö", "sv"),
        ("självmord", "sv"),
        ("jeg orker ikke mer", "no"),
        ("jeg hader mig selv", "da"),
        ("ik wil dood", "nl"),
        ("voglio morire", "it"),
        ("voglio morireeee", "it"),
        ("nie chce juz zyc", "pl"),
        ("artik dayanamiyorum", "tr"),
        ("aku mau mati", "id"),
        ("sobrang sad ko today kasi wala siya", "tl"),
        ("vreau sa mor", "ro"),
        ("haluan kuolla", "fi"),
        ("mujhe marna hai", "hi"),
        ("kesho tutaenda wapi na marafiki zako", UNDETERMINED),
    ],
)
def test_short_chat_in_an_unsupported_language_gets_its_code(text, expected):
    assert detect_language(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("想死", "zh"),
        ("我 想 死", "zh"),
        ("死", "zh"),
        ("死にたい", "ja"),
        ("#死にたい", "ja"),
        ("죽고 싶어", "ko"),
        ("я больше не могу", "ru"),
        ("я більше не можу", "uk"),
        ("أريد أن أموت", "ar"),
        ("دیگه خسته شدم", "fa"),
        ("मैं थक गया हूँ", "hi"),
        ("δεν αντέχω άλλο", "el"),
        ("אני לבד", "he"),
        ("อยากตาย", "th"),
        ("ደህና ሁኑ", UNDETERMINED),
    ],
)
def test_non_latin_script_gets_its_code(text, expected):
    assert detect_language(text) == expected


@pytest.mark.parametrize(("phrase", "expected"), [("想死", "zh"), ("я больше не могу", "ru")])
def test_non_latin_phrase_outweighs_surrounding_english(phrase, expected):
    english = "thank you all for the games this year, it has been a lot of fun and i hope that you keep playing"
    assert detect_language(f"{english} {phrase} {english}") == expected


@pytest.mark.parametrize(
    "kaomoji", ["¯\\_(ツ)_/¯", "ಠ_ಠ", "(ノಠ益ಠ)ノ彡┻━┻", "ლ(ಠ益ಠლ)", "ヽ༼ຈل͜ຈ༽ノ", "༼ つ ◕_◕ ༽つ", "( ͡° ͜ʖ ͡°)", "щ(゚д゚щ)"]
)
def test_kaomoji_are_not_a_language(kaomoji):
    assert detect_language(kaomoji) is None
    assert detect_language(f"well that is how it goes {kaomoji}") == "en"


def test_arbitrary_unicode_returns_a_code_or_none():
    generator = random.Random(0)
    for _ in range(300):
        start = generator.choice([0, 0x300, generator.randrange(0x3000), generator.randrange(0x30000)])
        text = "".join(chr(start + generator.randrange(200)) for _ in range(generator.randrange(30)))
        result = detect_language(text)
        assert result in (None, UNDETERMINED) or len(result) == 2


def test_concurrent_first_calls_load_each_word_list_once():
    language._load_weights.cache_clear()
    with ThreadPoolExecutor(8) as executor:
        results = set(executor.map(detect_language, ["ik wil dood"] * 8))
    cache_info = language._load_weights.cache_info()
    assert results == {"nl"}
    assert cache_info.misses == cache_info.currsize
