"""The paper's fine-tuning procedure. It saves a Hugging Face checkpoint, which works as SCREENER_MODEL."""

import math
from copy import deepcopy
from itertools import batched
from pathlib import Path
from random import Random
from typing import Any

import torch
from sklearn.metrics import f1_score
from tqdm import tqdm
from transformers import get_linear_schedule_with_warmup

from app.classifier.labels import LABELS
from app.classifier.pretrained import load_tokenizer, load_weights, select_device
from app.study.corpus import Example
from app.study.encoding import compute_outputs, run_batch
from app.study.entries import StudyOptions
from app.study.preparation import sample_stratified
from app.study.results import Predictions

_BATCH_SIZE = 16
_VALIDATION_FRACTION = 0.1
_WARMUP_FRACTION = 0.1
# Padding is costly on a CPU, so there the gradient is accumulated over micro-batches of similar length.
_CPU_MICRO_BATCH_SIZE = 4


def run_fine_tuning(
    base: str, examples: list[Example], test_texts: list[str], options: StudyOptions, checkpoint_directory: Path
) -> Predictions:
    """Keep the epoch with the best macro F1 on a tenth of `examples`, and return its predictions for `test_texts`."""
    torch.manual_seed(options.seed)
    rng = Random(options.seed)
    model = load_weights(
        "AutoModelForSequenceClassification",
        base,
        ignore_mismatched_sizes=True,
        id2label=dict(enumerate(LABELS)),
        label2id={label: index for index, label in enumerate(LABELS)},
    )
    model, tokenizer = model.to(select_device()), load_tokenizer(base)
    validation_examples = sample_stratified(examples, round(_VALIDATION_FRACTION * len(examples)), rng)
    excluded_examples = set(validation_examples)
    train_examples = [example for example in examples if example not in excluded_examples]

    step_count = options.epochs * math.ceil(len(train_examples) / _BATCH_SIZE)
    optimizer = torch.optim.AdamW(model.parameters(), options.learning_rate, fused=True)
    scheduler = get_linear_schedule_with_warmup(optimizer, int(_WARMUP_FRACTION * step_count), step_count)
    best_f1, best_state = -1.0, None
    for epoch in range(1, options.epochs + 1):
        rng.shuffle(train_examples)
        batches = list(batched(train_examples, _BATCH_SIZE, strict=False))
        for batch in tqdm(batches, f"Epoch {epoch} of {options.epochs}", unit="step", mininterval=5):
            _train_step(model, tokenizer, batch, optimizer)
            scheduler.step()
        if options.epochs > 1 and validation_examples:
            y_true = [example.label for example in validation_examples]
            y_pred = _predict_texts(model, tokenizer, [example.text for example in validation_examples]).labels
            if (f1 := f1_score(y_true, y_pred, average="macro")) >= best_f1:
                best_f1, best_state = f1, deepcopy(model.state_dict())
    if best_state:
        model.load_state_dict(best_state)
    model.save_pretrained(checkpoint_directory)
    tokenizer.save_pretrained(checkpoint_directory)
    return _predict_texts(model, tokenizer, test_texts)


def _train_step(model: Any, tokenizer: Any, batch: tuple[Example, ...], optimizer: Any) -> None:
    model.train()
    optimizer.zero_grad()
    micro_batch_size = _CPU_MICRO_BATCH_SIZE if model.device.type == "cpu" else _BATCH_SIZE
    for micro_batch in batched(sorted(batch, key=lambda example: len(example.text)), micro_batch_size, strict=False):
        logits = run_batch(model, tokenizer, [example.text for example in micro_batch]).logits.float()
        targets = torch.tensor([LABELS.index(example.label) for example in micro_batch], device=model.device)
        (torch.nn.functional.cross_entropy(logits, targets, reduction="sum") / len(batch)).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


def _predict_texts(model: Any, tokenizer: Any, texts: list[str]) -> Predictions:
    return Predictions.from_probabilities(
        compute_outputs(model, tokenizer, texts, lambda output: output.logits.float().softmax(1), "Predicting")
    )
