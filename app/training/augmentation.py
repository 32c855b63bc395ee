"""Random changes to training rows, so that the model cannot learn a source's formatting in place of its content."""

import re
import unicodedata
from collections.abc import Sequence
from random import Random

from app.classifier.windows import SENTENCE_END
from app.training.datasets import Row
from app.training.recipe import DatasetConfig

_TITLE_BOUNDARY = re.compile(r"(?<=[a-z.!?])(?=[A-Z][a-z ’'])")
_PUNCTUATION = re.compile(r"[^\w\s@:/]")
_COMBINING_MARK = re.compile("[\u0300-\u036f]")
_EMOJI = "😂😂😂😭😭💀🙃😔❤🔥🙏😅🥲👍✨😊"
_MIN_WORDS_FOR_DELETION = 50  # In a shorter post, one deleted word can reverse the meaning.
_MIN_SENTENCE_LENGTH = 12
_MAX_BURIED_LENGTH = 340  # In characters: about one window.


def transform_row(row: Row, config: DatasetConfig, context_rows: Sequence[Row], rng: Random) -> Row:
    """Apply `config.transform` to `row`."""
    match config.transform:
        case "sentence":
            sentences = [sentence for sentence in _split_sentences(row.text) if len(sentence) >= _MIN_SENTENCE_LENGTH]
            return row._replace(text=rng.choice(sentences or [row.text]))
        case "bury":
            return row._replace(text=_insert_into_context(row.text, context_rows, rng))
        case "reply":
            return row._replace(parent_text=rng.choice(context_rows).text)
        case _:
            return row


def augment_text(text: str, rng: Random) -> str:
    if rng.random() < 0.5:
        text = _TITLE_BOUNDARY.sub(" ", text)  # Some collections join the title to the body without a space.
    if rng.random() < 0.12:
        text = _PUNCTUATION.sub(lambda match: "" if match[0] in "'’" else " ", text)
    elif rng.random() < 0.3:
        text = text.removesuffix(".") if text.endswith(".") else text + "."
    if rng.random() < 0.2 and not text.isascii():
        text = _COMBINING_MARK.sub("", unicodedata.normalize("NFD", text))
    if rng.random() < 0.1 and len(text) > 20:
        index = rng.randrange(1, min(len(text), 300) - 2)
        first, second = text[index], text[index + 1]
        text = text[:index] + rng.choice([second, second + first, first * 2 + second]) + text[index + 2 :]
    if rng.random() < 0.3 and len(words := text.split(" ")) > _MIN_WORDS_FOR_DELETION:
        text = " ".join(word for word in words if rng.random() > 0.1)
    if rng.random() < 0.08:
        text += " " + rng.choice(_EMOJI)
    return text


def _split_sentences(text: str) -> list[str]:
    marked_text = SENTENCE_END.sub("\\g<0>\n", _TITLE_BOUNDARY.sub("\n", text))
    return [line.strip() for line in marked_text.splitlines() if line.strip()]


def _insert_into_context(text: str, context_rows: Sequence[Row], rng: Random) -> str:
    """Surround `text` with consecutive sentences of random `context_rows`."""
    max_length = rng.randint(_MAX_BURIED_LENGTH // 2, _MAX_BURIED_LENGTH)
    for is_before in rng.choices([True, False], k=4):
        sentences = _split_sentences(rng.choice(context_rows).text)
        start = rng.randrange(len(sentences) or 1)
        passage = " ".join(sentences[start : start + rng.randint(1, 3)])
        if len(text) + len(passage) <= max_length:
            text = f"{passage} {text}" if is_before else f"{text} {passage}"
    return text
