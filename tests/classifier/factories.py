"""Writes tiny model directories whose logits are set by keywords. The files are written without the app's code."""

import json

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from app.classifier.labels import LABELS, SIGNALS

DEFAULT_LOGIT = -6.0
LOGITS_BY_KEYWORD = {
    "hopeless": {"suicide": 6, "risk": 4},
    "weary": {"risk": -1},
    "tonight": {"imminent": 4},
    "revenge": {"threat": 4},
    "idiot": {"abuse": 4},
    "panic": {"anxiety": 6, "distress": 4},
}
THRESHOLDS = dict.fromkeys(SIGNALS, 0.5) | {"possible_risk": 0.2}
_VOCABULARY = ["[UNK]", "[CLS]", "[SEP]", *LOGITS_BY_KEYWORD]


def write_keyword_model(output_directory, signals=SIGNALS, **config):
    """Write the five files that every model directory has. `config` overrides keys of screening.json."""
    output_directory.mkdir(exist_ok=True)
    outputs = (*LABELS, *signals)
    write_keyword_graph(output_directory / "encoder.onnx", signals)

    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(_VOCABULARY)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(output_directory / "tokenizer.json"))

    heads = {
        output: {"bias": 0.0, "weights": weights} | ({"sharpness": 2.0} if output in signals else {})
        for output, weights in zip(outputs, np.eye(len(outputs)).tolist(), strict=True)
    }
    (output_directory / "heads.json").write_text(json.dumps(heads))
    np.save(output_directory / "wording.npy", np.zeros((8, 1 + len(LABELS)), dtype=np.float16))
    config = {"window_tokens": 32, "thresholds": THRESHOLDS} | config
    (output_directory / "screening.json").write_text(json.dumps(config))
    return output_directory


def write_keyword_graph(path, signals=SIGNALS, ignored_keywords=(), default_logit=DEFAULT_LOGIT):
    """Write a graph whose output for each label and signal is the highest logit of any token in the window."""
    onnx = pytest.importorskip("onnx")
    outputs = (*LABELS, *signals)
    rows = [{"none": 3} | ({} if word in ignored_keywords else LOGITS_BY_KEYWORD.get(word, {})) for word in _VOCABULARY]
    table = np.array([[row.get(output, default_logit) for output in outputs] for row in rows], dtype=np.float32)
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("Gather", ["table", "tokens"], ["rows"]),
            onnx.helper.make_node("ReduceMax", ["rows"], ["logits"], axes=[1], keepdims=0),
        ],
        "keywords",
        [onnx.helper.make_tensor_value_info("tokens", onnx.TensorProto.INT32, [1, "length"])],
        [onnx.helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, len(outputs)])],
        [onnx.numpy_helper.from_array(table, "table")],
    )
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8), path)


def write_two_stage_model(output_directory, margin=1.0, ignored_keywords=()):
    """Write a keyword model whose first stage has the default logit -5, and does not react to `ignored_keywords`."""
    write_keyword_model(output_directory, languages=["en", "es"], first_stage_margin=margin)
    write_keyword_graph(output_directory / "first_stage.onnx", ignored_keywords=ignored_keywords, default_logit=-5)
    return output_directory
