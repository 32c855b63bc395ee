"""Initializes a network from a model directory that was trained from the same base."""

import re
from pathlib import Path

import numpy as np
import onnx
import torch

from app.classifier.heads import Heads
from app.classifier.labels import LABELS, SIGNALS
from app.classifier.model_directory import ENCODER_FILE, HEADS_FILE
from app.core.errors import AppError
from app.training.network import Network

_CONSTANT_NAME = re.compile(r"weights_(\d+)(_quantized)?")
_EMBEDDING_TENSOR_COUNT = 4  # They are frozen in training, so the base has their exact values.
# A signal that the model lacks starts as a weakened copy of a related one, with this change in its bias.
_RELATED_SIGNALS = {
    "imminent": ("risk", -4),
    "threat": ("abuse", -4),
    "eating_disorder": ("distress", -3),
    "victim_report": ("distress", -3),
}
_RELATED_WEIGHT_FACTOR = 0.3


def load_initial_weights(network: Network, model_directory: Path) -> None:
    """Copy the dequantized layers and the heads of `model_directory` into `network`."""
    if not network.is_bert or not all((model_directory / name).is_file() for name in (ENCODER_FILE, HEADS_FILE)):
        raise AppError(f"`initial_model` needs a BERT or RoBERTa base, and a trained model in {model_directory}.")
    targets = [group for layer in network.encoder.encoder.layer for group in _list_parameter_groups(layer)]
    tensors = _read_float_constants(model_directory / ENCODER_FILE)[_EMBEDDING_TENSOR_COUNT:]
    if [tensor.size for tensor in tensors] != [sum(part.numel() for part in group) for group in targets]:
        raise AppError(f"The model in {model_directory} does not have the architecture of the recipe's base.")
    heads = Heads.from_json((model_directory / HEADS_FILE).read_bytes())
    with torch.no_grad():
        for group, tensor in zip(targets, tensors, strict=True):
            for parameter, values in zip(group, np.split(tensor.T, len(group)), strict=True):
                parameter.copy_(torch.from_numpy(values.copy()))
        for index, output in enumerate((*LABELS, *SIGNALS)):
            source, bias_change = (output, 0) if output in heads.outputs else _RELATED_SIGNALS[output]
            factor = 1 if source == output else _RELATED_WEIGHT_FACTOR
            network.heads.weight[index] = torch.tensor(heads.weights[heads.outputs.index(source)]).float() * factor
            network.heads.bias[index] = heads.bias[heads.outputs.index(source)] + bias_change


def _list_parameter_groups(layer: torch.nn.Module) -> list[list[torch.Tensor]]:
    """Return a layer's parameters in the order of `build_bert_graph`'s constants, which joins query, key and value."""
    projections = layer.attention.self.query, layer.attention.self.key, layer.attention.self.value
    others = [*layer.attention.output.parameters(), *layer.intermediate.parameters(), *layer.output.parameters()]
    return [
        [projection.weight for projection in projections],
        [projection.bias for projection in projections],
        *([parameter] for parameter in others),
    ]


def _read_float_constants(path: Path) -> list[np.ndarray]:
    """Return the graph's float constants in their original order, dequantized."""
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    constants = {}
    for name, array in arrays.items():
        if match := _CONSTANT_NAME.fullmatch(name):
            prefix = f"weights_{match[1]}"
            if match[2]:
                array = (array.astype(np.float32) - arrays[f"{prefix}_zero_point"]) * arrays[f"{prefix}_scale"]
            if array.dtype == np.float32:
                constants[int(match[1])] = array
    return [constants[index] for index in sorted(constants)]
