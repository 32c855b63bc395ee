"""Converts torch modules to ONNX, and quantizes ONNX graphs to int8."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic

from app.classifier.windows import WindowSplitter
from app.core.errors import AppError

_MIN_WIDE_HIDDEN_SIZE = 512


def trace_module(module: torch.nn.Module, splitter: WindowSplitter) -> Any:
    """Return the ONNX graph of a `module` that takes one window's tokens."""
    example_tokens = splitter.add_special_tokens(splitter.tokenize("a few words"))
    with _suppress_warnings():
        try:
            program = torch.onnx.export(
                module.eval(),
                (torch.tensor([example_tokens], dtype=torch.int32),),
                input_names=["tokens"],
                dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise AppError(f"torch cannot convert this architecture to ONNX: {cause}") from None
    graph = program.model_proto
    del graph.graph.value_info[:]  # The quantizer transposes some weights, and fails on their recorded shapes.
    return graph


def save_quantized(graph: Any, path: Path) -> None:
    with TemporaryDirectory() as temporary_directory, _suppress_warnings():
        onnx.save(graph, float_path := Path(temporary_directory, path.name))
        quantize_dynamic(
            float_path,
            path,
            per_channel=True,
            reduce_range=True,  # Seven-bit weights cannot overflow AVX2's sums, so all processors give equal scores.
            nodes_to_exclude=_find_unquantizable_nodes(graph),
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


def _find_unquantizable_nodes(graph: Any) -> list[str]:
    """In a wide encoder, the input of each layer's last MatMul has outliers that would dominate its int8 range."""
    down_projections = {
        weights.name
        for weights in graph.graph.initializer
        if len(weights.dims) == 2 and weights.dims[0] > weights.dims[1] >= _MIN_WIDE_HIDDEN_SIZE
    }
    return [node.name for node in graph.graph.node if node.op_type == "MatMul" and node.input[1] in down_projections]


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    """The exporter's and the quantizer's warnings are meant for a model's author, not for an admin."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
