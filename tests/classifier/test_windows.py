from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from app.classifier.windows import WindowSplitter
from app.core.resources import MODELS_DIRECTORY

MAX_TOKENS = 16
FRAGMENTS = ["garden", "unbelievably", "naïve", "😀", "雨", ". ", "! ", " ", " ", "\n", "\r\n\r\n", "\u200b", "x" * 40]


@pytest.fixture(scope="module")
def splitter():
    return WindowSplitter(Tokenizer.from_file(str(MODELS_DIRECTORY / "tokenizer.json")), MAX_TOKENS)


def list_window_texts(splitter, text):
    return [text[window.start : window.end].strip() for window in splitter.split(text)]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=80).map("".join))
def test_split_covers_every_letter_with_disjoint_bounded_windows(splitter, text):
    windows = splitter.split(text)
    assert all(0 < len(window.tokens) <= MAX_TOKENS for window in windows)
    assert all(left.end <= right.start for left, right in pairwise(windows))
    covered_indices = {index for window in windows for index in range(window.start, window.end)}
    assert covered_indices >= {index for index, character in enumerate(text) if character.isalpha()}


def test_split_ends_windows_at_sentence_ends(splitter):
    sentences = ["We walked to the old mill after lunch today.", "The river was higher than it was last year."]
    assert list_window_texts(splitter, " ".join(sentences)) == sentences


def test_split_merges_short_paragraphs(splitter):
    assert list_window_texts(splitter, "Good morning\n\nThe bus is late") == ["Good morning\n\nThe bus is late"]


def test_split_divides_long_sentence_between_words(splitter):
    text = "rain on the window " * 20
    assert " ".join(list_window_texts(splitter, text)) == text.strip()


@pytest.mark.parametrize("fragment", ["😃 ", "😃. ", "😃😄😅😆 "])
def test_split_bounds_token_count_of_spaced_emoji(splitter, fragment):
    short_count, long_count = (
        sum(len(window.tokens) for window in splitter.split((fragment * length)[:length])) for length in (2000, 10_000)
    )
    # Further emoji cost nothing, though the punctuation between them does.
    assert long_count - short_count < 8000


def test_split_keeps_words_and_offsets_after_emoji_limit(splitter):
    text = "😃😄. " * 1000 + "\n\nThe bus is late"
    last_window = splitter.split(text)[-1]
    assert last_window.end == len(text)
    assert splitter.tokenizer.decode(last_window.tokens).endswith("the bus is late")


def test_tokenize_treats_special_tokens_as_text(splitter):
    special_tokens = splitter.add_special_tokens(())
    text = " hello ".join(map(splitter.tokenizer.id_to_token, special_tokens))
    assert set(special_tokens).isdisjoint(splitter.tokenize(text))


def test_join_reply_keeps_end_of_parent_and_start_of_reply(splitter):
    separator = splitter.add_special_tokens(())[-1]
    tokens = splitter.join_reply(tuple(range(1000, 1030)), tuple(range(2000, 2030)))
    assert tokens == (*range(1023, 1030), separator, *range(2000, 2008))
