"""The paper's stack: BERT-base, which has MentalBERT's shape. Its head is untrained, which changes no timing."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model

from app.classifier.labels import LABELS

MODEL_ID = "google-bert/bert-base-uncased"
MAX_TOKENS = 128


def build_pipeline() -> Any:
    transformers.logging.set_verbosity_error()
    transformers.set_seed(0)
    return transformers.pipeline(
        "text-classification",
        model=transformers.AutoModelForSequenceClassification.from_pretrained(MODEL_ID, num_labels=len(LABELS)),
        tokenizer=transformers.AutoTokenizer.from_pretrained(MODEL_ID),
        device="cpu",
        top_k=None,
        truncation=True,
        max_length=MAX_TOKENS,
    )


def build_pipeline_scorer() -> Callable[[list[str]], object]:
    pipeline = build_pipeline()
    return lambda texts: pipeline(texts, batch_size=16)


def build_int8_scorer() -> Callable[[list[str]], object]:
    """BERT-base at its fastest: fused and int8, with one unpadded post per call on each core."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL_ID)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(_export_int8_model(), options)

    def run_session(token_ids: list[int]) -> object:
        return session.run(
            None, {"input_ids": np.array([token_ids]), "attention_mask": np.ones((1, len(token_ids)), np.int64)}
        )

    def score_texts(texts: list[str]) -> object:
        with ThreadPoolExecutor(os.cpu_count()) as executor:
            return list(
                executor.map(run_session, tokenizer(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"])
            )

    return score_texts


def _export_int8_model() -> Path:
    int8_path = Path(tempfile.gettempdir(), "screener-benchmark-bert-base-int8.onnx")
    if not int8_path.exists():
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            MODEL_ID, num_labels=len(LABELS), attn_implementation="eager"
        )
        input_names = ["input_ids", "attention_mask"]
        example = torch.ones((1, 8), dtype=torch.int64)
        with tempfile.TemporaryDirectory() as directory:
            plain_path, fused_path = f"{directory}/plain.onnx", f"{directory}/fused.onnx"
            axes = {name: {0: "posts", 1: "tokens"} for name in input_names}
            torch.onnx.export(
                model.eval(), (example, example), plain_path, input_names=input_names, dynamic_axes=axes, dynamo=False
            )
            optimize_model(plain_path, "bert", num_heads=12, hidden_size=768, opt_level=0).save_model_to_file(
                fused_path
            )
            quantize_dynamic(fused_path, int8_path, extra_options={"DefaultTensorType": 1})
    return int8_path
