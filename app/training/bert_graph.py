"""Builds a BERT's ONNX graph from onnxruntime's fused operators, which its optimizer misses in a traced graph."""

from typing import Any

import torch
from onnx import TensorProto, helper, numpy_helper

from app.training.network import Network

_FUSED_DOMAIN = "com.microsoft"


class _GraphBuilder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add_node(self, operator: str, *inputs: str | torch.Tensor, **attributes: Any) -> str:
        """Return the name of the new node's output. Each of `inputs` is another node's output, or a constant."""
        output = f"{operator}_{len(self.nodes)}"
        input_names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, input_names, [output], output, **attributes))
        return output

    def add_layer_norm(self, states: str, layer_norm: Any) -> str:
        return self.add_node("LayerNormalization", states, layer_norm.weight, layer_norm.bias, epsilon=layer_norm.eps)

    def add_residual_block(self, states: str, residual: str, block: Any) -> str:
        projected = self.add_node("Add", self.add_node("MatMul", states, block.dense.weight.T), block.dense.bias)
        return self.add_layer_norm(self.add_node("Add", projected, residual), block.LayerNorm)

    def select_start_token(self, states: str) -> str:
        return self.add_node("Slice", states, torch.tensor([0]), torch.tensor([1]), torch.tensor([1]))

    def _add_constant(self, value: torch.Tensor) -> str:
        self.constants.append(numpy_helper.from_array(value.detach().numpy(), f"weights_{len(self.constants)}"))
        return str(self.constants[-1].name)


def build_bert_graph(network: Network, output_layer: tuple[torch.Tensor, torch.Tensor] | None = None) -> Any:
    """Return a graph from one window's tokens to its embedding or, given `output_layer`'s weights and bias, logits."""
    builder, embeddings, config = _GraphBuilder(), network.encoder.embeddings, network.encoder.config
    positions = embeddings.position_embeddings.weight[network.position_offset :]
    positions = positions + embeddings.token_type_embeddings.weight[0]
    length = builder.add_node("Shape", "tokens", start=1)
    states = builder.add_node(
        "Add",
        builder.add_node("Gather", embeddings.word_embeddings.weight, "tokens"),
        builder.add_node("Slice", positions, torch.tensor([0]), length),
    )
    states = builder.add_layer_norm(states, embeddings.LayerNorm)
    for layer in (layers := network.encoder.encoder.layer):
        projections = layer.attention.self.query, layer.attention.self.key, layer.attention.self.value
        context = builder.add_node(
            "Attention",
            states,
            torch.cat([projection.weight for projection in projections]).T,
            torch.cat([projection.bias for projection in projections]),
            domain=_FUSED_DOMAIN,
            num_heads=config.num_attention_heads,
        )
        if layer is layers[-1]:  # Only the start token's state is used, which saves three quarters of this layer.
            context, states = builder.select_start_token(context), builder.select_start_token(states)
        states = builder.add_residual_block(context, states, layer.attention.output)
        dense = layer.intermediate.dense
        expanded = builder.add_node("MatMul", states, dense.weight.T)
        activations = builder.add_node("BiasGelu", expanded, dense.bias, domain=_FUSED_DOMAIN)
        states = builder.add_residual_block(activations, states, layer.output)
    output, output_size = builder.add_node("Flatten", states), config.hidden_size
    if output_layer:
        weights, bias = output_layer
        output, output_size = builder.add_node("Gemm", output, weights.T, bias), len(bias)
    graph = helper.make_graph(
        builder.nodes,
        "encoder",
        [helper.make_tensor_value_info("tokens", TensorProto.INT32, [1, "length"])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, output_size])],
        builder.constants,
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED_DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)
