"""Splits a post into the encoder's inputs: every word is in one window, and windows end where sentences do."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from tokenizers import Tokenizer

from app.classifier.normalization import mask_excess_emoji, normalize_text

SENTENCE_END = re.compile(r"[.!?…][\"'”’)]?\s+")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n\s*")
_WORD_END = re.compile(r"\s+")

TokenIds = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Window:
    """The span `text[start:end]` of the original post, and the token ids of its normalized form."""

    start: int
    end: int
    tokens: TokenIds


class WindowSplitter:
    def __init__(self, tokenizer: Tokenizer, max_tokens: int) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a post is ordinary text.
        self.tokenizer = tokenizer
        self.max_tokens = max_tokens
        self._start_token, self._end_token = tokenizer.encode("").ids

    def tokenize(self, text: str) -> TokenIds:
        normalized_text = normalize_text(text)
        if not normalized_text:
            return ()
        return tuple(self.tokenizer.encode(f" {normalized_text}", add_special_tokens=False).ids)

    def add_special_tokens(self, tokens: TokenIds) -> list[int]:
        return [self._start_token, *tokens, self._end_token]

    def split(self, text: str) -> list[Window]:
        """Return the windows of `text`, keeping whole paragraphs where they fit. Text without tokens has none."""
        text = mask_excess_emoji(text)
        windows: list[Window] = []
        for start, end in _iter_spans(_PARAGRAPH_END, text, 0, len(text)):
            sentences = [
                sentence
                for span in _iter_spans(SENTENCE_END, text, start, end)
                for sentence in self._split_sentence(text, *span)
            ]
            # Equal sizes keep a paragraph's last few words from being scored without their context.
            token_count = sum(len(sentence.tokens) for sentence in sentences)
            window_count = token_count // (self.max_tokens + 1) + 1
            windows += _merge_windows(sentences, token_count / window_count, self.max_tokens)
        return _merge_windows(windows, self.max_tokens, self.max_tokens)

    def join_reply(self, parent_tokens: TokenIds, reply_tokens: TokenIds) -> TokenIds:
        """Return one window's tokens: the end of the parent, a separator, and the start of the reply."""
        reply_tokens = reply_tokens[: self.max_tokens // 2]
        parent_length = self.max_tokens - len(reply_tokens) - 1
        return (*parent_tokens[-parent_length:], self._end_token, *reply_tokens)

    def _split_sentence(self, text: str, start: int, end: int) -> Iterator[Window]:
        """Yield the span as one window or, if it exceeds `max_tokens`, as several that end at whitespace."""
        tokens = self.tokenize(text[start:end])
        if len(tokens) <= self.max_tokens or end - start == 1:
            if tokens:
                yield Window(start, end, tokens)
            return
        part_count = min(len(tokens) // self.max_tokens + 1, end - start)
        step = (end - start) // part_count
        boundaries = [start]
        for offset in range(start + step, start + step * part_count, step):
            whitespace = _WORD_END.search(text, offset, offset + step // 2)
            boundaries.append(whitespace.end() if whitespace else offset)
        for span in pairwise([*boundaries, end]):
            yield from self._split_sentence(text, *span)


def _iter_spans(delimiter: re.Pattern[str], text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    boundaries = [start, *(match.end() for match in delimiter.finditer(text, start, end)), end]
    return ((left, right) for left, right in pairwise(boundaries) if left < right)


def _merge_windows(parts: list[Window], target_tokens: float, max_tokens: int) -> list[Window]:
    """Join adjacent `parts` until a window has `target_tokens`, never exceeding `max_tokens`."""
    windows: list[Window] = []
    for part in parts:
        if windows and (size := len(windows[-1].tokens)) < target_tokens and size + len(part.tokens) <= max_tokens:
            windows[-1] = Window(windows[-1].start, part.end, windows[-1].tokens + part.tokens)
        else:
            windows.append(part)
    return windows
