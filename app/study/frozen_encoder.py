"""A frozen encoder's first-token embeddings, and the two small networks that the paper trains on them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from app.classifier.heads import FloatArray
from app.classifier.labels import LABELS
from app.classifier.pretrained import load_tokenizer, load_weights, select_device
from app.study.encoding import compute_outputs
from app.study.results import Predictions

_EPOCHS = 5
_BATCH_SIZE = 64
_LEARNING_RATE = 1e-3
_DROPOUT = 0.3


class FrozenEncoder:
    """Caches each text's embedding, which several models use."""

    def __init__(self, name: str) -> None:
        self._model, self._tokenizer = load_weights("AutoModel", name).to(select_device()), load_tokenizer(name)
        self._embeddings: dict[str, FloatArray] = {}

    def embed_texts(self, texts: Sequence[str]) -> FloatArray:
        if uncached_texts := [text for text in texts if text not in self._embeddings]:
            embeddings = compute_outputs(
                self._model, self._tokenizer, uncached_texts, lambda output: output.last_hidden_state[:, 0], "Embedding"
            )
            self._embeddings.update(zip(uncached_texts, embeddings, strict=True))
        return np.array([self._embeddings[text] for text in texts])


class _RecurrentNetwork(nn.Module):  # type: ignore[misc]
    """A post has one embedding, so its sequence has one step."""

    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.rnn, self.output_layer = nn.RNN(input_size, 128), nn.Linear(128, len(LABELS))

    def forward(self, embeddings: torch.Tensor) -> torch.Tensor:
        return self.output_layer(self.rnn(embeddings[None])[0][0])


def _build_feed_forward_network(input_size: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(input_size, 256), nn.ReLU(), nn.Dropout(_DROPOUT)),
        *(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(_DROPOUT)),
        nn.Linear(128, len(LABELS)),
    )


def run_small_network(
    x_train: FloatArray, y_train: Sequence[str], x_test: FloatArray, *, is_recurrent: bool, seed: int
) -> Predictions:
    """Train the paper's RNN or DNN, and return its predictions for `x_test`."""
    torch.manual_seed(seed)
    network = (_RecurrentNetwork if is_recurrent else _build_feed_forward_network)(x_train.shape[1])
    optimizer = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
    features, targets = torch.from_numpy(x_train), torch.tensor([LABELS.index(label) for label in y_train])
    for _ in range(_EPOCHS):
        for batch in torch.randperm(len(targets)).split(_BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(features[batch]), targets[batch]).backward()
            optimizer.step()
    with torch.inference_mode():
        return Predictions.from_probabilities(network.eval()(torch.from_numpy(x_test)).softmax(1).numpy())
