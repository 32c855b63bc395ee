"""Loads models from a Hugging Face directory or id. Code that comes with a model is never run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from app.classifier.windows import WindowSplitter
from app.core.errors import AppError


def require_torch(operation: str) -> None:
    if not all(map(find_spec, ("torch", "transformers", "onnx", "onnxscript"))):
        raise AppError(f'{operation} needs the torch extra. In the project\'s directory, run: pip install ".[torch]"')


def select_device() -> Any:
    """Return the CUDA device if there is one, and otherwise the CPU."""
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_config(name: str) -> Any:
    with _import_transformers(name) as transformers:
        return transformers.AutoConfig.from_pretrained(_expand_home(name), trust_remote_code=False)


def load_tokenizer(name: str) -> Any:
    with _import_transformers(name) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(_expand_home(name), trust_remote_code=False)
    # Without tokenizer files, transformers returns a tokenizer that has only special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise AppError(f"{name} has no tokenizer. Save it there with the tokenizer's `save_pretrained`.")
    return tokenizer


def load_splitter(name: str, window_tokens: int) -> WindowSplitter:
    tokenizer = getattr(load_tokenizer(name), "backend_tokenizer", None)
    if tokenizer is None or len(tokenizer.encode("").tokens) < 2:
        raise AppError(f"{name} has no start and end tokens, as BERT, RoBERTa and ModernBERT have.")
    return WindowSplitter(tokenizer, min(window_tokens, get_max_sequence_length(load_config(name)) - 2))


def load_weights(auto_class: str, name: str, *, require_all_weights: bool = False, **options: Any) -> Any:
    """Load `name` with the transformers class named `auto_class`, passing it `options`."""
    # Always name the attention implementation: a model's own config could name a kernel to download.
    options = {"attn_implementation": "eager"} | options
    with _import_transformers(name) as transformers:
        model, loading_info = getattr(transformers, auto_class).from_pretrained(
            _expand_home(name), dtype="float32", trust_remote_code=False, output_loading_info=True, **options
        )
    if require_all_weights and (missing_keys := sorted(loading_info["missing_keys"])):
        raise AppError(f"{name} is not a trained classifier: it lacks {', '.join(missing_keys[:3])}.")
    return model


def get_max_sequence_length(config: Any) -> int:
    """Return the limit including the start and end tokens. RoBERTa reserves two positions for padding."""
    return int(getattr(config, "max_position_embeddings", 512)) - 2


def _expand_home(name: str) -> str:
    return str(Path(name).expanduser()) if name.startswith("~") else name


@contextmanager
def _import_transformers(model_name: str) -> Iterator[Any]:
    """Yield the transformers module, and convert any error from loading `model_name` to AppError."""
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # Otherwise it asks the Hub to convert older weights.
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:  # Each library below transformers has its own exception classes.
        raise AppError(_describe_load_error(model_name, error)) from None


def _describe_load_error(name: str, error: BaseException) -> str:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    cause: BaseException | None = error
    while cause:
        status_code = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, RepositoryNotFoundError) and not isinstance(cause, GatedRepoError):
            return f"{name} is neither a directory nor a model on Hugging Face. If it is private, set HF_TOKEN."
        if status_code in (401, 403):
            return (
                f"Hugging Face refused access to {name}. If it is gated, accept its terms at "
                f"https://huggingface.co/{name}, then run `hf auth login` or set HF_TOKEN to a read token."
            )
        cause = cause.__cause__ or cause.__context__
    if "trust_remote_code" in str(error):
        return f"{name} needs code of its own, which the Screener never runs."
    return f"Cannot load the model {name}: {str(error).strip().partition('\n')[0] or type(error).__name__}"
