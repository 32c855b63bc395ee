"""The classifier: text in, verdict out."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from app.classifier.first_stage import FirstStage, compute_flagging_logits, compute_margin, is_eligible
from app.classifier.heads import FloatArray, Heads
from app.classifier.labels import FLAGS, LABELS, SIGNAL_BY_FLAG, Lane
from app.classifier.lanes import Thresholds, build_unscored_verdict, build_verdict
from app.classifier.language import UNDETERMINED, detect_language
from app.classifier.ngrams import EMPTY_NGRAM_MODEL, NgramModel
from app.classifier.normalization import has_link, strip_markup
from app.classifier.parallel import map_parallel
from app.classifier.verdict import Verdict
from app.classifier.windows import TokenIds, Window, WindowSplitter

logger = logging.getLogger(__name__)


class Encoder(Protocol):
    def encode(self, tokens: TokenIds, /) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class Classifier:
    """Immutable, and safe to share between threads."""

    version: str
    splitter: WindowSplitter
    encoder: Encoder
    heads: Heads
    thresholds: Thresholds
    ngram_model: NgramModel = EMPTY_NGRAM_MODEL
    languages: tuple[str, ...] = ("en",)
    first_stage: FirstStage | None = None

    @property
    def flags(self) -> tuple[str, ...]:
        """The flags that this model can raise."""
        return tuple(flag for flag in FLAGS if SIGNAL_BY_FLAG[flag] in self.heads.signals)

    def apply_tuning(self, version: str, thresholds: Thresholds, heads: Heads | None = None) -> Self:
        """Return a copy with `thresholds` overridden and, if given, refitted `heads`.

        The first stage imitates the original heads, and would clear posts that refitted ones flag. So they disable it.
        """
        tuned = replace(self, version=version, thresholds={**self.thresholds, **thresholds})
        return replace(tuned, heads=heads, first_stage=None) if heads else tuned

    def screen(self, text: str) -> Verdict:
        """Never raises: a post that cannot be scored is unreadable, and so goes to a person."""
        try:
            return self._screen(text)
        except Exception as error:
            logger.error("Scoring failed on a post: %s", type(error).__name__)  # The message could quote the post.
            return build_unscored_verdict(Lane.UNREADABLE, self.heads.signals)

    def screen_many(self, texts: Iterable[str]) -> Iterator[Verdict]:
        """Screen `texts` on every core, and yield the verdicts in order."""
        return map_parallel(self.screen, texts)

    def embed_windows(self, windows: Sequence[Window]) -> tuple[FloatArray, FloatArray]:
        """Return the arguments of `Heads.compute_logits`: each window's embedding and token count."""
        return encode_windows(self.encoder, windows)

    def compute_logits(self, windows: Sequence[Window], embeddings: FloatArray | None = None) -> FloatArray:
        """Return the full model's logit for each of `heads.outputs`. Pass `embeddings` if they are already computed."""
        if embeddings is None:
            embeddings, _ = self.embed_windows(windows)
        logits = self.heads.compute_logits(embeddings, count_window_tokens(windows))
        logits[: len(LABELS)] += self.ngram_model.compute_logit_offsets(windows)
        return logits

    def compute_log_odds(self, windows: Sequence[Window], flag: str) -> float:
        """Return the full model's logit for the signal behind `flag`, which must be one of `flags`."""
        output_index = self.heads.outputs.index(SIGNAL_BY_FLAG[flag])
        return float(self.heads.compute_logits(*self.embed_windows(windows))[output_index])

    @cached_property
    def _flagging_logits(self) -> FloatArray:
        return compute_flagging_logits(self.heads.signals, self.thresholds)

    def _screen(self, text: str) -> Verdict:
        windows = self.splitter.split(text)
        if not windows:
            return build_unscored_verdict(Lane.UNREADABLE if has_link(text) else Lane.CLEAR, self.heads.signals)
        token_counts = count_tokens_by_language(text, windows)
        logits = self._run_first_stage(windows) if is_eligible(token_counts) else None
        languages = [language for language, _ in token_counts.most_common() if language]
        return build_verdict(
            self.compute_logits(windows) if logits is None else logits,
            self.heads.signals,
            self.thresholds,
            language=languages[0] if languages and languages[0] != UNDETERMINED else None,
            is_readable=set(languages).issubset(self.languages),
        )

    def _run_first_stage(self, windows: Sequence[Window]) -> FloatArray | None:
        """Return the post's logits if every window is harmless, and otherwise None.

        The encoder reads only the windows that the first stage cannot clear. It caches them, so returning None costs
        no second reading.
        """
        if self.first_stage is None:
            return None
        window_logits, token_counts = encode_windows(self.first_stage.encoder, windows)
        margins = [compute_margin(logits, self._flagging_logits) for logits in window_logits]
        if max(margins) <= self.first_stage.min_margin:
            return None
        for index, margin in enumerate(margins):
            if margin <= self.first_stage.min_margin:
                window_logits[index] = self.heads.compute_logits(*self.embed_windows([windows[index]]))
                if compute_margin(window_logits[index], self._flagging_logits) <= 0:
                    return None
        logits = self.heads.pool_logits(window_logits, token_counts)
        return logits if len(windows) == 1 or compute_margin(logits, self._flagging_logits) > 0 else None


def encode_windows(encoder: Encoder, windows: Sequence[Window]) -> tuple[FloatArray, FloatArray]:
    """Return each window's output and token count. A post with no windows is encoded as one empty window."""
    token_ids = [window.tokens for window in windows] or [()]
    return np.array([encoder.encode(tokens) for tokens in token_ids], dtype=float), count_window_tokens(windows)


def count_window_tokens(windows: Sequence[Window]) -> FloatArray:
    """Return each window's length, with its start and end tokens."""
    return np.array([len(window.tokens) + 2 for window in windows] or [2], dtype=float)


def count_tokens_by_language(text: str, windows: Sequence[Window]) -> Counter[str | None]:
    token_counts: Counter[str | None] = Counter()
    for window in windows:
        token_counts[detect_language(strip_markup(text[window.start : window.end]))] += len(window.tokens)
    return token_counts
