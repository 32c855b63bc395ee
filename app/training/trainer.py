"""The training loop, which the teacher, the encoder and the first stage share."""

import time
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from app.classifier.labels import LABELS, SIGNALS
from app.training.corpus import Corpus, IntArray
from app.training.losses import compute_distillation_loss, compute_label_loss
from app.training.network import Network
from app.training.precision import create_autocast_context
from app.training.recipe import TrainingConfig

_WARMUP_FRACTION = 0.05
_CHECKPOINT_INTERVAL_SECONDS = 240
_INFERENCE_BATCH_FACTOR = 4
# Abuse and distress are not mined: in text that is only presumed harmless, their highest scores are mostly correct.
_MINED_SIGNALS = np.array([signal not in ("abuse", "distress") for signal in SIGNALS])


def save_atomically(state: object, path: Path) -> None:
    temporary_path = path.with_suffix(".part")
    torch.save(state, temporary_path)
    temporary_path.replace(path)


def predict_windows(network: Network, corpus: Corpus, examples: IntArray, batch_tokens: int) -> torch.Tensor:
    """Return the logits of every window of `examples`, in order."""
    network.eval()
    batches = corpus.split_batches(examples, batch_tokens * _INFERENCE_BATCH_FACTOR)
    with torch.no_grad(), create_autocast_context(network.heads.weight.device):
        progress = tqdm(batches, "Scoring", unit="batch", delay=5, mininterval=10)
        return torch.cat([network.compute_window_logits(corpus, corpus.list_windows(batch)) for batch in progress])


class Trainer:
    """Trains `network` on the labels of `corpus` and, if given, on `teacher_logits`, which has a row for each window.

    It resumes from `checkpoint_path`, which it writes every few minutes and when it is interrupted.
    """

    def __init__(
        self,
        network: Network,
        config: TrainingConfig,
        corpus: Corpus,
        teacher_logits: torch.Tensor | None,
        checkpoint_path: Path,
        seed: int,
    ) -> None:
        self.network, self.config, self.corpus = network, config, corpus
        self.checkpoint_path, self.seed = checkpoint_path, seed
        self.device = network.heads.weight.device
        self.teacher_logits = None if teacher_logits is None else teacher_logits.to(self.device).float()
        self.parameters = {name: weights for name, weights in network.named_parameters() if weights.requires_grad}
        self.optimizer = torch.optim.AdamW(self.parameters.values(), betas=(0.9, 0.98), fused=True)
        self.epoch = self.step = 0
        self.epoch_examples: IntArray | None = None
        if checkpoint_path.exists():
            checkpoint = torch.load(checkpoint_path, "cpu")
            network.load_state_dict(checkpoint["parameters"], strict=False)
            self.optimizer.load_state_dict(checkpoint["optimizer"])
            self.epoch, self.step = checkpoint["epoch"], checkpoint["step"]
            self.epoch_examples = checkpoint["epoch_examples"].numpy()

    def train(self, title: str) -> None:
        saved_at = time.monotonic()
        while self.epoch < self.config.epochs:
            if self.epoch_examples is None:
                self.epoch_examples = self._sample_epoch()
            batches = self.corpus.split_batches(self.epoch_examples, self.config.batch_tokens)
            description = f"{title}, epoch {self.epoch + 1} of {self.config.epochs}"
            self.network.train()
            try:
                for batch in tqdm(batches[self.step :], description, len(batches), initial=self.step, mininterval=10):
                    self._train_step(batch, (self.epoch + (self.step + 0.5) / len(batches)) / self.config.epochs)
                    self.step += 1
                    if time.monotonic() - saved_at > _CHECKPOINT_INTERVAL_SECONDS:
                        self._save_checkpoint()
                        saved_at = time.monotonic()
            except KeyboardInterrupt:
                self._save_checkpoint()
                raise
            self.epoch, self.step, self.epoch_examples = self.epoch + 1, 0, None

    def _sample_epoch(self) -> IntArray:
        """Return this epoch's shuffled examples. Each dataset continues from where the previous epoch stopped."""
        parts = []
        for name, examples in self.corpus.examples_by_dataset.items():
            size = self.config.epoch_sizes.get(name, len(examples))
            parts.append(examples.take(np.arange(self.epoch * size, (self.epoch + 1) * size), mode="wrap"))
            if self.epoch and name in self.config.hard_negatives:
                parts.append(self._select_hard_negatives(examples, self.config.hard_negatives[name]))
        return np.random.default_rng([self.seed, self.epoch]).permutation(np.concatenate(parts))

    def _select_hard_negatives(self, examples: IntArray, count: int) -> IntArray:
        """Return the `count` examples that the network scores highest on a signal whose target is 0."""
        window_logits = predict_windows(self.network, self.corpus, examples, self.config.batch_tokens)
        window_counts = self.corpus.count_windows(examples)
        first_windows = np.cumsum(window_counts) - window_counts
        logits = np.maximum.reduceat(window_logits[:, len(LABELS) :].cpu().numpy(), first_windows)
        is_negative = (self.corpus.signal_targets[examples] == 0) & _MINED_SIGNALS
        scores = np.where(is_negative, logits, -np.inf).max(axis=1)
        hard_negatives: IntArray = examples[np.argsort(-scores, kind="stable")[:count]]
        return hard_negatives

    def _train_step(self, examples: IntArray, progress: float) -> None:
        """`progress` runs from 0 to 1 over the whole run. The learning rate warms up, then decays linearly to 0."""
        torch.manual_seed(hash((self.seed, self.epoch, self.step)))  # So that a resumed run has the same dropout.
        schedule = min(progress / _WARMUP_FRACTION, (1 - progress) / (1 - _WARMUP_FRACTION))
        self.optimizer.param_groups[0]["lr"] = self.config.learning_rate * schedule
        windows = self.corpus.list_windows(examples)
        with create_autocast_context(self.device):
            logits = self.network.compute_window_logits(self.corpus, windows)
        loss = self.config.label_weight * compute_label_loss(logits, self.corpus, examples)
        if self.teacher_logits is not None:
            teacher_logits = self.teacher_logits[torch.from_numpy(windows).to(self.device, non_blocking=True)]
            loss += compute_distillation_loss(logits, teacher_logits, self.config.temperature)
        self.optimizer.zero_grad()
        (loss / len(examples)).backward()
        torch.nn.utils.clip_grad_norm_(self.parameters.values(), 1.0)
        self.optimizer.step()

    def _save_checkpoint(self) -> None:
        checkpoint = {
            "parameters": self.parameters,
            "optimizer": self.optimizer.state_dict(),
            "epoch": self.epoch,
            "step": self.step,
            "epoch_examples": torch.from_numpy(self.epoch_examples),
        }
        save_atomically(checkpoint, self.checkpoint_path)
