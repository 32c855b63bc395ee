"""The training examples, augmented and tokenized once, in flat arrays."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import batched, chain, cycle, islice
from multiprocessing import get_context
from random import Random

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from app.classifier.labels import LABELS, SIGNALS
from app.classifier.parallel import CPU_COUNT
from app.classifier.windows import WindowSplitter
from app.training.augmentation import augment_text, transform_row
from app.training.datasets import Row
from app.training.recipe import Recipe
from app.training.targets import TARGETS

UNKNOWN_CLASS = -100  # The default `ignore_index` of torch's cross-entropy.
_CHUNK_SIZE = 5000
_MAX_CHARACTERS_PER_TOKEN = 6

IntArray = NDArray[np.int64]
# Token ids, the length of each window, and the window count of each example.
_TokenizedChunk = tuple[IntArray, IntArray, IntArray]


def expand_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return the concatenation of `range(start, start + length)` for each pair."""
    indices: IntArray = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    return indices


@dataclass(frozen=True)
class Corpus:
    """An example is a range of windows, and a window is a range of `tokens`, special tokens included."""

    tokens: IntArray
    window_offsets: IntArray  # Window i is `tokens[window_offsets[i] : window_offsets[i + 1]]`.
    example_offsets: IntArray  # Likewise, each example's range of windows.
    class_targets: IntArray
    class_weights: NDArray[np.float32]
    signal_targets: NDArray[np.float32]  # One column for each of SIGNALS. NaN is unknown.
    signal_weights: NDArray[np.float32]
    examples_by_dataset: dict[str, IntArray]

    @property
    def window_count(self) -> int:
        return len(self.window_offsets) - 1

    def count_windows(self, examples: IntArray) -> IntArray:
        return self.example_offsets[examples + 1] - self.example_offsets[examples]

    def list_windows(self, examples: IntArray) -> IntArray:
        return expand_ranges(self.example_offsets[examples], self.count_windows(examples))

    def split_batches(self, examples: IntArray, batch_tokens: int) -> list[IntArray]:
        """Split `examples`, in order, into batches of about `batch_tokens` tokens."""
        token_counts = np.diff(self.window_offsets[self.example_offsets])[examples]
        batch_numbers = np.cumsum(token_counts) // batch_tokens
        return np.split(examples, np.flatnonzero(np.diff(batch_numbers)) + 1)


def build_corpus(recipe: Recipe, train_rows: dict[str, list[Row]], splitter: WindowSplitter) -> Corpus:
    rows_by_dataset = {name: list(_sample_rows(recipe, name, train_rows)) for name in recipe.datasets}
    rows = list(chain.from_iterable(rows_by_dataset.values()))
    dataset_sizes = [len(dataset_rows) for dataset_rows in rows_by_dataset.values()]
    tokens, window_lengths, window_counts = _tokenize_rows(rows, splitter, recipe)
    targets_by_key = {key: _encode_target(*key) for key in {(row.label, row.unknown_signals) for row in rows}}
    class_targets, signal_targets = zip(*(targets_by_key[row.label, row.unknown_signals] for row in rows), strict=True)
    configs = recipe.datasets.values()
    example_ranges = np.split(np.arange(len(rows)), np.cumsum(dataset_sizes)[:-1])
    return Corpus(
        tokens=tokens,
        window_offsets=np.cumulative_sum(window_lengths, include_initial=True),
        example_offsets=np.cumulative_sum(window_counts, include_initial=True),
        class_targets=np.array(class_targets),
        class_weights=np.repeat([config.class_weight for config in configs], dataset_sizes).astype(np.float32),
        signal_targets=np.array(signal_targets, dtype=np.float32),
        signal_weights=np.repeat([config.signal_weight for config in configs], dataset_sizes).astype(np.float32),
        examples_by_dataset=dict(zip(recipe.datasets, example_ranges, strict=True)),
    )


def _sample_rows(recipe: Recipe, name: str, train_rows: dict[str, list[Row]]) -> Iterator[Row]:
    """Yield the dataset's `example_count` transformed rows, using every row once before any row twice."""
    config, rng = recipe.datasets[name], Random(f"{recipe.seed}/{name}")
    rows = rng.sample(train_rows[name], len(train_rows[name]))
    context_rows = train_rows[config.context] if config.context else []
    for row in islice(cycle(rows), config.example_count or len(rows)):
        yield transform_row(row, config, context_rows, rng)


def _encode_target(label: str, unknown_signals: tuple[str, ...]) -> tuple[int, list[float]]:
    class_label, signals = TARGETS[label]
    class_index = LABELS.index(class_label) if class_label else UNKNOWN_CLASS
    return class_index, [np.nan if signal in unknown_signals else signals.get(signal, np.nan) for signal in SIGNALS]


def _tokenize_rows(rows: list[Row], splitter: WindowSplitter, recipe: Recipe) -> _TokenizedChunk:
    """Tokenize in one process for each core. Each chunk has its own seed, so the core count changes nothing."""
    chunks = list(enumerate(batched(rows, _CHUNK_SIZE, strict=False)))
    process_count = min(CPU_COUNT, len(chunks))
    arguments = splitter.tokenizer.to_str(), splitter.max_tokens, recipe
    if process_count == 1:
        results = _tokenize_chunks(chunks, *arguments)
    else:
        with ProcessPoolExecutor(process_count, get_context("spawn")) as pool:
            partitions = [chunks[index::process_count] for index in range(process_count)]
            futures = [pool.submit(_tokenize_chunks, partition, *arguments) for partition in partitions]
            results = {number: chunk for future in futures for number, chunk in future.result().items()}
    columns = zip(*(results[number] for number in sorted(results)), strict=True)
    tokens, window_lengths, window_counts = map(np.concatenate, columns)
    return tokens, window_lengths, window_counts


def _tokenize_chunks(
    chunks: Sequence[tuple[int, Sequence[Row]]], tokenizer_json: str, window_tokens: int, recipe: Recipe
) -> dict[int, _TokenizedChunk]:
    splitter = WindowSplitter(Tokenizer.from_str(tokenizer_json), window_tokens)
    results = {}
    for number, rows in chunks:
        rng = Random(f"{recipe.seed}/{number}")
        examples = [_tokenize_row(row, splitter, recipe.max_windows, rng) for row in rows]
        windows = list(chain.from_iterable(examples))
        results[number] = (
            np.fromiter(chain.from_iterable(windows), np.int64),
            np.fromiter(map(len, windows), np.int64),
            np.fromiter(map(len, examples), np.int64),
        )
    return results


def _tokenize_row(row: Row, splitter: WindowSplitter, max_windows: int, rng: Random) -> list[list[int]]:
    text = augment_text(row.text[: max_windows * splitter.max_tokens * _MAX_CHARACTERS_PER_TOKEN], rng)
    windows = [window.tokens for window in splitter.split(text)[:max_windows]] or [()]
    if row.parent_text:
        windows = [splitter.join_reply(splitter.tokenize(augment_text(row.parent_text, rng)), windows[0])]
    return [splitter.add_special_tokens(tokens) for tokens in windows]
