"""Runs an ONNX encoder on one window."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from app.classifier.windows import TokenIds, WindowSplitter

WINDOW_CACHE_SIZE = 4096


class OnnxEncoder:
    """Runs one window a call, on the caller's thread: dynamic int8 would make a score depend on its batch."""

    def __init__(self, path: Path, splitter: WindowSplitter) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep one memory plan for every input length.
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(
            str(path),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # The fused kernel is several times slower than its parts.
        )
        self._splitter = splitter
        self.encode = lru_cache(WINDOW_CACHE_SIZE)(self._encode)

    def _encode(self, tokens: TokenIds) -> NDArray[np.float32]:
        input_ids = np.array([self._splitter.add_special_tokens(tokens)], dtype=np.int32)
        output: NDArray[np.float32] = self._session.run(None, {"tokens": input_ids})[0][0]
        return output
