"""A Hugging Face sequence classifier as an encoder, whose output is the logits of LABELS and REQUIRED_SIGNALS."""

import hashlib
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
import torch
from numpy.typing import NDArray

from app.classifier.encoder import WINDOW_CACHE_SIZE
from app.classifier.labels import LABELS, REQUIRED_SIGNALS, SIGNAL_BY_FLAG
from app.classifier.windows import TokenIds, WindowSplitter


class CheckpointEncoder(torch.nn.Module):  # type: ignore[misc]
    """`output_names` gives the label or signal of each of `model`'s logits."""

    def __init__(self, model: Any, output_names: list[str], splitter: WindowSplitter) -> None:
        super().__init__()
        self.model, self.output_names, self.splitter = model, output_names, splitter
        self.encode = lru_cache(WINDOW_CACHE_SIZE)(self._encode)
        # An output is the log-sum-exp of a group of logits. For a derived signal, that of the other labels is
        # subtracted, which gives the log-odds of the group.
        groups = [[label] for label in LABELS] + [self._list_signal_outputs(signal) for signal in REQUIRED_SIGNALS]
        complements = [[label for label in LABELS if label not in group] for group in groups]
        is_derived = [0.0] * len(LABELS) + [signal not in output_names for signal in REQUIRED_SIGNALS]
        self.register_buffer("group_mask", self._build_mask(groups))
        self.register_buffer("complement_mask", self._build_mask(complements))
        self.register_buffer("is_derived", torch.tensor(is_derived))
        self.eval()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        logits = self.model(input_ids=tokens.long()).logits
        complement_logits = self.is_derived * (logits + self.complement_mask).logsumexp(1)
        return ((logits + self.group_mask).logsumexp(1) - complement_logits)[None]

    def compute_version(self) -> str:
        digest = hashlib.sha256(orjson.dumps([self.output_names, self.splitter.tokenizer.to_str()]))
        for weights in self.model.parameters():
            digest.update(weights.detach().cpu().contiguous().numpy())
        return digest.hexdigest()[:12]

    def _list_signal_outputs(self, signal: str) -> list[str]:
        """Without an output of its own, a signal's probability is the sum of its labels' probabilities."""
        if signal in self.output_names:
            return [signal]
        return [label for label in LABELS if SIGNAL_BY_FLAG.get(label) == signal]

    def _build_mask(self, groups: list[list[str]]) -> torch.Tensor:
        return torch.tensor([[0.0 if name in group else -1e9 for name in self.output_names] for group in groups])

    def _encode(self, tokens: TokenIds) -> NDArray[np.float32]:
        torch.set_num_threads(1)  # Each core already has its own post.
        with torch.inference_mode():
            input_ids = torch.tensor([self.splitter.add_special_tokens(tokens)], device=self.model.device)
            return np.asarray(self(input_ids)[0].cpu().numpy())
