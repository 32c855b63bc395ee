"""A transformer encoder with a linear output layer, in torch."""

import re
from typing import Any

import numpy as np
import torch
import transformers

from app.classifier.labels import LABELS, SIGNALS
from app.classifier.pretrained import load_config, load_weights
from app.core.errors import AppError
from app.training.corpus import Corpus, IntArray, expand_ranges
from app.training.recipe import EncoderConfig, FirstStageConfig

_BERT_MODEL_TYPES = ("bert", "roberta", "xlm-roberta", "camembert")
_LAYER_INDEX = re.compile(r"\blayers?\.(\d+)\.")
_MIN_PACKED_ROW_LENGTH = 128
_ATTENTION_HEAD_SIZE = 32


class Network(torch.nn.Module):  # type: ignore[misc]
    """A window's embedding is the final state of its start token, so the exported last layer computes only that."""

    def __init__(self, encoder: Any, dropout: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.heads = torch.nn.Linear(encoder.config.hidden_size, len(LABELS) + len(SIGNALS))
        self.is_bert = encoder.config.model_type in _BERT_MODEL_TYPES
        self.position_offset = getattr(encoder.embeddings, "padding_idx", -1) + 1  # Not 0 for RoBERTa.
        for module in self.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = dropout

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        """Return one window's embedding, as the exported model computes it."""
        return self.encoder(tokens.long())[0][:, 0]

    def compute_window_logits(self, corpus: Corpus, windows: IntArray) -> torch.Tensor:
        """Return one row of LABELS and SIGNALS logits for each of `windows`."""
        starts = corpus.window_offsets[windows]
        lengths = corpus.window_offsets[windows + 1] - starts
        if self.is_bert:
            row_length = max(_MIN_PACKED_ROW_LENGTH, int(lengths.max()))
            offsets = _pack_windows(lengths, row_length)
        else:  # ModernBERT builds its own local attention masks, so each window needs its own row.
            row_length = int(lengths.max())
            offsets = np.arange(len(windows)) * row_length
        row_count = offsets.max() // row_length + 1
        grid = np.zeros((3, row_count * row_length), dtype=np.int64)
        grid[:, expand_ranges(offsets, lengths)] = (
            corpus.tokens[expand_ranges(starts, lengths)],
            expand_ranges(np.full_like(lengths, self.position_offset), lengths),
            np.repeat(np.arange(1, len(windows) + 1), lengths),  # Padding is 0.
        )
        device = self.heads.weight.device
        tokens, positions, window_numbers = torch.from_numpy(grid).to(device).view(3, row_count, row_length)
        start_offsets = torch.from_numpy(offsets).to(device)
        if self.is_bert:
            mask = window_numbers[:, None, :, None] == window_numbers[:, None, None, :]
            states = self.encoder(
                tokens, attention_mask=mask, token_type_ids=torch.zeros_like(tokens), position_ids=positions
            )[0]
        else:
            states = self.encoder(tokens, attention_mask=window_numbers > 0)[0]
        with torch.autocast(device.type, enabled=False):
            return self.heads(states.flatten(0, 1)[start_offsets].float())


def load_network(config: EncoderConfig, token_ids: list[int] | None) -> Network:
    """Load `config.base` with frozen embeddings. With `token_ids`, keep only those rows of the word embeddings."""
    base_config = load_config(config.base)
    options: dict[str, Any] = {"attn_implementation": "sdpa"}
    if base_config.model_type in _BERT_MODEL_TYPES and base_config.hidden_act == "gelu":
        options["add_pooling_layer"] = False
    elif base_config.model_type != "modernbert":
        raise AppError(f"{config.base} is a {base_config.model_type} model, not a BERT, RoBERTa or ModernBERT.")
    if config.layer_count:
        options["num_hidden_layers"] = min(config.layer_count, base_config.num_hidden_layers)
    encoder = load_weights("AutoModel", config.base, **options)
    if token_ids:
        encoder.set_input_embeddings(
            torch.nn.Embedding.from_pretrained(encoder.get_input_embeddings().weight[token_ids])
        )
    # Frozen embeddings keep words that the training data lacks, in any language, aligned with those that it has.
    encoder.embeddings.requires_grad_(False)
    for name, parameter in encoder.named_parameters():
        if (match := _LAYER_INDEX.search(name)) and int(match[1]) < config.frozen_layer_count:
            parameter.requires_grad = False
    return Network(encoder, config.dropout)


def create_first_stage(config: FirstStageConfig, encoder_network: Network) -> Network:
    """Return an untrained BERT whose word embeddings are the principal components of `encoder_network`'s."""
    embeddings = encoder_network.encoder.get_input_embeddings().weight.detach().cpu()
    if config.hidden_size > min(embeddings.shape):
        raise AppError(f"first_stage.hidden_size is {config.hidden_size}, above the encoder's {min(embeddings.shape)}.")
    bert_config = transformers.BertConfig(
        vocab_size=len(embeddings),
        hidden_size=config.hidden_size,
        num_hidden_layers=config.layer_count,
        num_attention_heads=config.hidden_size // _ATTENTION_HEAD_SIZE,
        intermediate_size=4 * config.hidden_size,
        pad_token_id=None,
        attn_implementation="sdpa",
    )
    encoder = transformers.BertModel(bert_config, add_pooling_layer=False)
    centered = embeddings - embeddings.mean(0)
    projected = centered @ torch.linalg.eigh(centered.T @ centered).eigenvectors[:, -config.hidden_size :]
    encoder.get_input_embeddings().weight.data = projected * (3 * bert_config.initializer_range / projected.std())
    return Network(encoder, config.dropout)


def _pack_windows(lengths: IntArray, row_length: int) -> IntArray:
    """Return each window's offset in a flattened grid. A row takes the longest windows left, then the shortest."""
    order, sizes = np.argsort(lengths, kind="stable").tolist(), lengths.tolist()
    offsets = [0] * len(order)
    low, high, offset, row_end = 0, len(order) - 1, 0, row_length
    while low <= high:
        if offset + sizes[order[high]] <= row_end:
            window, high = order[high], high - 1
        elif offset + sizes[order[low]] <= row_end:
            window, low = order[low], low + 1
        else:
            offset, row_end = row_end, row_end + row_length
            continue
        offsets[window], offset = offset, offset + sizes[window]
    return np.array(offsets)
