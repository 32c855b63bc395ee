"""Language identification for one window of a post.

Text in a non-Latin script is identified by its script. Text in the Latin script is scored by naive Bayes over the
word frequencies of the wordfreq package. These include tweets, forum posts and subtitles, so they separate chat of a
few words better than character n-gram models do. Scores are in Zipf units: log10 of occurrences per billion words.
"""

import gzip
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache
from importlib.metadata import distribution
from itertools import filterfalse, groupby, islice, repeat
from pathlib import Path
from threading import Lock

import msgpack

# The BCP 47 code for text that is in some language, but in none that this module can name.
UNDETERMINED = "und"

_SUPPORTED_LANGUAGES = ("en", "es", "pt", "de", "fr")
_LATIN_SCRIPT_LANGUAGES = (
    *_SUPPORTED_LANGUAGES,
    *("ca", "cs", "da", "fi", "hi", "hr", "hu", "id", "is", "it", "lt"),
    *("lv", "nl", "no", "pl", "ro", "sk", "sl", "sv", "tl", "tr", "vi"),
)
_WORDFREQ_CODES = {"hr": "sh", "no": "nb", "tl": "fil"}
# A key is the first word of the Unicode names of a script's letters.
_SCRIPT_LANGUAGES = {
    "ARABIC": ("ar", "fa", "ur"),
    "ARMENIAN": ("hy",),
    "BENGALI": ("bn",),
    "CJK": ("zh",),
    "CYRILLIC": ("ru", "uk", "bg"),
    "DEVANAGARI": ("hi",),
    "GEORGIAN": ("ka",),
    "GREEK": ("el",),
    "GUJARATI": ("gu",),
    "GURMUKHI": ("pa",),
    "HANGUL": ("ko",),
    "HEBREW": ("he",),
    "KANNADA": ("kn",),
    "MALAYALAM": ("ml",),
    "TAMIL": ("ta",),
    "TELUGU": ("te",),
    "THAI": ("th",),
}

# Words rarer than this are not loaded, which bounds load time and memory.
_MIN_SUPPORTED_ZIPF = 3.0
_MIN_UNSUPPORTED_ZIPF = 3.7
# The frequency assumed for a word that a language's list lacks. A word's weight is its Zipf value less this.
_MISSING_WORD_ZIPF = 2.5
# Relative to an unsupported language, whose log prior is 0.
_LOG_PRIORS = {"en": 3.1, "es": 1.2, "pt": 1.2, "de": 1.2, "fr": 1.2, UNDETERMINED: -1.7}
# The weight of any pronounceable word in a language that has no list.
_UNDETERMINED_WORD_WEIGHT = 1.7
# A long word seldom matches a list by coincidence, so it counts twice.
_LONG_WORD_LENGTH = 7
# The other languages are not scored when the English score reaches this weight per word plus this margin.
_FAST_PATH_WORD_WEIGHT = 1.6
_FAST_PATH_MARGIN = 6.0
# English with fewer words, or a lower mean weight, is too little evidence.
_MIN_ENGLISH_WORD_WEIGHT = 1.0
_MIN_ENGLISH_WORD_COUNT = 3
_MIN_SUPPORTED_MARGIN = 1.0

# Frequent words that wordfreq underrates or lacks: English chat, and Hindi in the Latin script.
_CHAT_WORD_ZIPF = 6.5
_ENGLISH_CHAT_WORDS = """
    afk bc bff brb bro bruh btw cuz da dat dc dis dun ez ffs fk fking ftw gank gg ggwp gj gl glhf gn gr gud hav hf idc
    idk ikr ily imma imo irl jk jus k kk kms kys lag lah leh liao lmao lmfao lol lor luv mid nah nerf ngl noob noobs np
    nub nvm ok omfg omg omw op pls plz ppl r rekt rn rofl smh sry stfu tbh thx tmr tnx ttyl ty u ult ulti ur wat wen wot
    wp wtf xd ya yo
"""
_ROMANISED_HINDI_WORDS = """
    aaj aap ab abhi accha acha achha apna apne apni aur baat bacha bahut bas bhai bhi bina bohot bohut chahiye chahta
    chahti chalo diya dost dunga duniya gaya gaye gayi ghar haan hai hain ho hoga hoon hu hua hum hun ja jaan jaunga
    jaungi jeena ji ka kab kaise kal kar karna karo karta karti karu ke khatam khud ki kisi kiya ko koi kuch kya kyu
    kyun lagta liye maaf mai main marna mein mera mere meri mujhe mujhse na nahi nahin nhi pata pyar raha rahe rahi rha
    sab sakta sakti se tera teri tha thi toh tu tujhe tum wala woh yaar ye yeh zindagi
"""

# Excludes hashtags and tokens with digits. Keeps English contractions whole and splits elisions, as wordfreq does.
_WORD = re.compile(r"(?<![#\w])[^\W\d_]++(?:'(?:[stmd]|ll|re|ve))?(?!\w)")
_STRETCHED_LETTER = re.compile(r"(\w)\1{2,}")
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{4}|^[b-df-hj-np-tv-xz]+$")
# Letters that have no Unicode decomposition.
_ASCII_SPELLINGS = {"æ": "ae", "ð": "d", "ø": "o", "þ": "th", "đ": "d", "ı": "i", "ł": "l", "œ": "oe"}
_NON_LATIN_CHARACTERS = "\u0370-\u1cff\u1f00-\u1fff\u2d00-\u2dff\u3040-\ud7ff\U00010000-\U0001efff\U00020000-\U0003ffff"
_NON_LATIN_RUN = re.compile(f"[{_NON_LATIN_CHARACTERS}][{_NON_LATIN_CHARACTERS} ]+")
_IGNORED_WORD = re.compile(f"haha|hehe|hihi|jaja|jeje|lolo|[{_NON_LATIN_CHARACTERS}]")
_SINGLE_IDEOGRAPH = re.compile(r"[\s.!?。]*+[\u4e00-\u9fff]\W*")
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa]")
# Kaomoji use letters too, but apart from these arms never two adjacent letters of one script.
_KAOMOJI_ARMS = "ノヽヾ彡"
_MIN_SCRIPT_RUN_LENGTH = 2

_load_lock = Lock()


def detect_language(text: str) -> str | None:
    """Return the ISO 639-1 code of `text`, `UNDETERMINED`, or None when `text` holds too little evidence.

    `text` is lower-cased and NFKC-normalised, without links or handles. Any phrase in a non-Latin script decides the
    result, however much English surrounds it, because the classifier cannot read that phrase.
    """
    if not text.isascii() and (script := _find_non_latin_script(text)):
        return _detect_by_script(text, script)
    # Splitting on whitespace is the cheapest tokenization, and suffices for most English.
    if _is_clearly_english(set(text.split())):
        return "en"
    words = _extract_words(text)
    return "en" if _is_clearly_english(words) else _detect_by_words(words)


def _find_non_latin_script(text: str) -> str | None:
    """Return the non-Latin script that has the most letters in runs of `_MIN_SCRIPT_RUN_LENGTH` or more."""
    if _SINGLE_IDEOGRAPH.fullmatch(text):
        return "CJK"
    letter_counts: Counter[str] = Counter()
    for run in _NON_LATIN_RUN.findall(text):
        for script, letters in groupby(run.replace(" ", ""), _get_script):
            if script and (letter_count := len(list(letters))) >= _MIN_SCRIPT_RUN_LENGTH:
                letter_counts[script] += letter_count
    return max(letter_counts, key=letter_counts.__getitem__, default=None)


def _get_script(character: str) -> str | None:
    if unicodedata.category(character)[0] not in "LM" or character in _KAOMOJI_ARMS:
        return None
    script = unicodedata.name(character, "UNNAMED").split()[0]
    return "CJK" if script.startswith(("HIRAGANA", "KATAKANA")) else script


def _detect_by_script(text: str, script: str) -> str:
    if script == "CJK" and _KANA.search(text):
        return "ja"
    languages = _SCRIPT_LANGUAGES.get(script, (UNDETERMINED,))
    if len(languages) == 1:
        return languages[0]
    scores = _score_languages(list(filterfalse(str.isascii, _WORD.findall(text))), languages)
    return max(scores, key=scores.__getitem__)


def _is_clearly_english(words: Collection[str]) -> bool:
    return _score_languages(words, ("en",))["en"] >= _FAST_PATH_WORD_WEIGHT * len(words) + _FAST_PATH_MARGIN


def _extract_words(text: str) -> list[str]:
    """Return the distinct Latin-script words of `text`, in wordfreq's spelling and without laughter."""
    # Lower-casing a Turkish dotted capital I leaves a combining dot, U+0307.
    text = _STRETCHED_LETTER.sub(r"\1", text.casefold().replace("\u0307", ""))
    return list(filterfalse(_IGNORED_WORD.search, dict.fromkeys(_WORD.findall(text))))


def _detect_by_words(words: list[str]) -> str | None:
    long_words = [word for word in words if len(word) >= _LONG_WORD_LENGTH]
    scores = _score_languages(words + long_words, _LATIN_SCRIPT_LANGUAGES)
    scores[UNDETERMINED] = _UNDETERMINED_WORD_WEIGHT * sum(not _UNPRONOUNCEABLE.search(word) for word in words)
    language = max(scores, key=lambda language: scores[language] + _LOG_PRIORS.get(language, 0.0))
    if language != "en":
        return language
    if len(words) >= _MIN_ENGLISH_WORD_COUNT and scores["en"] >= _MIN_ENGLISH_WORD_WEIGHT * len(words):
        return "en"
    # English won by its prior alone. Naming another supported language costs no review, so a small margin suffices.
    language = max(_SUPPORTED_LANGUAGES, key=scores.__getitem__)
    return language if scores[language] - scores["en"] >= _MIN_SUPPORTED_MARGIN else None


def _score_languages(words: Collection[str], languages: tuple[str, ...]) -> dict[str, float]:
    with _load_lock:
        return {language: sum(map(_load_weights(language).get, words, repeat(0.0))) for language in languages}


@cache
def _load_weights(language: str) -> dict[str, float]:
    """Return the weight of each frequent word of `language`, spelt with and without diacritics."""
    chat_weight = _CHAT_WORD_ZIPF - _MISSING_WORD_ZIPF
    if language == "hi":
        return dict.fromkeys(_ROMANISED_HINDI_WORDS.split(), chat_weight)
    min_zipf = _MIN_SUPPORTED_ZIPF if language in _SUPPORTED_LANGUAGES else _MIN_UNSUPPORTED_ZIPF
    weights: dict[str, float] = {}
    # In ascending frequency, so that the most frequent word sets the weight of a shared spelling.
    for zipf, words in reversed(_read_word_list(language, min_zipf)):
        weights.update(zip(words + _strip_diacritics(words), repeat(zipf - _MISSING_WORD_ZIPF)))
    if language == "en":
        weights.update({word: max(chat_weight, weights.get(word, 0)) for word in _ENGLISH_CHAT_WORDS.split()})
    return weights


def _read_word_list(language: str, min_zipf: float) -> list[tuple[float, list[str]]]:
    """Return pairs of a Zipf value and its words, in descending frequency down to `min_zipf`.

    A wordfreq file is an array of a header, then one list of words per 0.01 Zipf from 9 downwards. Decoding only its
    start is several times faster than `wordfreq.get_frequency_list`, which also imports a tokenizer and decodes it all.
    """
    with gzip.open(_find_data_directory() / f"small_{_WORDFREQ_CODES.get(language, language)}.msgpack.gz") as file:
        unpacker = msgpack.Unpacker(file, read_size=16_384)
        unpacker.read_array_header()
        unpacker.skip()
        buckets = islice(unpacker, round((9 - min_zipf) * 100))
        return [(9 - index / 100, words) for index, words in enumerate(buckets) if words]


@cache
def _find_data_directory() -> Path:
    return Path(str(distribution("wordfreq").locate_file("wordfreq/data")))


def _strip_diacritics(words: list[str]) -> list[str]:
    text = unicodedata.normalize("NFD", " ".join(filterfalse(str.isascii, words)))
    for letter, replacement in _ASCII_SPELLINGS.items():
        text = text.replace(letter, replacement)
    return text.encode("ascii", "ignore").decode().split()
