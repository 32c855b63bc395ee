"""Writes trained networks as an uncalibrated model directory."""

from pathlib import Path
from typing import Any

import numpy as np

from app.classifier.heads import Heads
from app.classifier.labels import LABELS, SIGNALS
from app.classifier.model_directory import (
    ENCODER_FILE,
    FIRST_STAGE_FILE,
    HEADS_FILE,
    NGRAM_FILE,
    TOKENIZER_FILE,
    ModelConfig,
)
from app.classifier.ngrams import EMPTY_NGRAM_MODEL
from app.classifier.windows import WindowSplitter
from app.training.bert_graph import build_bert_graph
from app.training.losses import POOLING_INVERSE_TEMPERATURES
from app.training.network import Network
from app.training.onnx_files import save_quantized, trace_module


def export_networks(
    encoder: Network,
    first_stage: Network | None,
    splitter: WindowSplitter,
    signals: tuple[str, ...],
    output_directory: Path,
) -> None:
    """Keep only the outputs for LABELS and `signals`. Every threshold is 0.5 until calibration fits it."""
    rows = [(*LABELS, *SIGNALS).index(output) for output in (*LABELS, *signals)]
    encoder.cpu()
    heads = Heads(
        signals,
        encoder.heads.weight[rows].detach().double().numpy(),
        encoder.heads.bias[rows].detach().double().numpy(),
        np.array([POOLING_INVERSE_TEMPERATURES[signal] for signal in signals]),
    )
    graph = build_bert_graph(encoder) if encoder.is_bert else trace_module(encoder, splitter)
    config = ModelConfig(window_tokens=splitter.max_tokens, thresholds=dict.fromkeys(signals, 0.5))
    if first_stage:
        output_layer = first_stage.cpu().heads.weight[rows], first_stage.heads.bias[rows]
        save_quantized(build_bert_graph(first_stage, output_layer), output_directory / FIRST_STAGE_FILE)
        config.first_stage_margin = 0
    write_model_directory(output_directory, graph, splitter, heads, config)


def write_model_directory(
    output_directory: Path, graph: Any, splitter: WindowSplitter, heads: Heads, config: ModelConfig
) -> None:
    save_quantized(graph, output_directory / ENCODER_FILE)
    splitter.tokenizer.save(str(output_directory / TOKENIZER_FILE), pretty=False)
    (output_directory / HEADS_FILE).write_bytes(heads.to_json())
    EMPTY_NGRAM_MODEL.save(output_directory / NGRAM_FILE)
    config.save(output_directory)
