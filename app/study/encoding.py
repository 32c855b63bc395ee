"""Runs a Hugging Face model on batches of posts, truncated to the paper's length."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from app.classifier.heads import FloatArray
from app.classifier.pretrained import get_max_sequence_length
from app.study.paper import MAX_TOKENS
from app.training.precision import create_autocast_context

_BATCH_SIZE = 16


def run_batch(model: Any, tokenizer: Any, texts: Sequence[str]) -> Any:
    max_length = min(MAX_TOKENS, get_max_sequence_length(model.config))
    batch = tokenizer(list(texts), truncation=True, max_length=max_length, padding=True, return_tensors="pt")
    batch = batch.to(model.device)
    with create_autocast_context(model.device):
        return model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"])


def compute_outputs(
    model: Any, tokenizer: Any, texts: Sequence[str], select_tensor: Callable[[Any], Any], title: str
) -> FloatArray:
    """Return a row of `select_tensor(model_output)` for each of `texts`. Batches are by length, to limit padding."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    model.eval()
    batches = []
    with torch.inference_mode():
        for start in tqdm(range(0, len(texts), _BATCH_SIZE), title, unit="batch", delay=3, mininterval=5):
            output = run_batch(model, tokenizer, [texts[index] for index in order[start : start + _BATCH_SIZE]])
            batches.append(select_tensor(output).to("cpu", torch.float32, copy=True))
    rows: FloatArray = torch.cat(batches).numpy()[np.argsort(order)]
    return rows
