"""The files of a model directory, and loading a classifier from one."""

import hashlib
import re
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, PositiveInt
from tokenizers import Tokenizer

from app.classifier.checkpoint import load_checkpoint_classifier
from app.classifier.encoder import OnnxEncoder
from app.classifier.first_stage import FirstStage
from app.classifier.heads import Heads
from app.classifier.model import Classifier, encode_windows
from app.classifier.ngrams import NgramModel
from app.classifier.windows import WindowSplitter
from app.core.errors import AppError
from app.core.resources import MODELS_DIRECTORY

ENCODER_FILE = "encoder.onnx"
TOKENIZER_FILE = "tokenizer.json"
HEADS_FILE = "heads.json"
NGRAM_FILE = "wording.npy"
CONFIG_FILE = "screening.json"
FIRST_STAGE_FILE = "first_stage.onnx"
REQUIRED_FILES = (ENCODER_FILE, TOKENIZER_FILE, HEADS_FILE, NGRAM_FILE, CONFIG_FILE)
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


class ModelConfig(BaseModel):
    """The content of CONFIG_FILE."""

    window_tokens: PositiveInt
    thresholds: dict[str, Annotated[float, Field(gt=0, lt=1)]]
    languages: tuple[str, ...] = ("en",)
    first_stage_margin: float | None = Field(None, ge=0)  # None if the model has no first stage.

    def save(self, model_directory: Path) -> None:
        (model_directory / CONFIG_FILE).write_text(self.model_dump_json(indent=2, exclude_none=True) + "\n")


def load_classifier(name: str | None = None) -> Classifier:
    """Load the bundled model, or `name`: a model directory, or the directory or id of a Hugging Face classifier."""
    model_directory = Path(name).expanduser() if name else MODELS_DIRECTORY
    if name and _is_checkpoint(name, model_directory):
        return load_checkpoint_classifier(name)
    if not model_directory.is_dir():
        raise AppError(f"There is no model directory at {model_directory}. `screener model train` makes one.")
    if missing_files := [file for file in REQUIRED_FILES if not (model_directory / file).is_file()]:
        raise AppError(
            f"The model in {model_directory} lacks {', '.join(missing_files)}. `screener model train` makes them."
        )
    try:
        return _read_model_directory(model_directory)
    except Exception as error:  # onnxruntime and tokenizers raise plain Exception.
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise AppError(f"The model in {model_directory} is damaged ({cause}).") from None


def move_model_files(source_directory: Path, output_directory: Path) -> None:
    """Replace the model in `output_directory` with the one in `source_directory`, on the same file system."""
    (output_directory / FIRST_STAGE_FILE).unlink(missing_ok=True)
    for path in source_directory.iterdir():
        path.replace(output_directory / path.name)


def _is_checkpoint(name: str, model_directory: Path) -> bool:
    if model_directory.is_dir():
        return (model_directory / "config.json").is_file() and not (model_directory / CONFIG_FILE).exists()
    return bool(_HUB_ID.fullmatch(name))


def _read_model_directory(model_directory: Path) -> Classifier:
    config = ModelConfig.model_validate_json((model_directory / CONFIG_FILE).read_bytes())
    heads = Heads.from_json((model_directory / HEADS_FILE).read_bytes())
    if missing_thresholds := [signal for signal in heads.signals if signal not in config.thresholds]:
        raise ValueError(f"{CONFIG_FILE} has no threshold for {', '.join(missing_thresholds)}")
    splitter = WindowSplitter(Tokenizer.from_file(str(model_directory / TOKENIZER_FILE)), config.window_tokens)
    files, first_stage = [*REQUIRED_FILES], None
    if config.first_stage_margin is not None:
        files.append(FIRST_STAGE_FILE)
        first_stage = FirstStage(OnnxEncoder(model_directory / FIRST_STAGE_FILE, splitter), config.first_stage_margin)
    classifier = Classifier(
        version=_compute_version([model_directory / file for file in files]),
        splitter=splitter,
        encoder=OnnxEncoder(model_directory / ENCODER_FILE, splitter),
        heads=heads,
        thresholds=config.thresholds,
        ngram_model=NgramModel.load(model_directory / NGRAM_FILE),
        languages=config.languages,
        first_stage=first_stage,
    )
    # Files that do not belong together fail here, once, and not on every post.
    logits = classifier.compute_logits([])
    if first_stage and encode_windows(first_stage.encoder, [])[0].size != logits.size:
        raise ValueError(f"{FIRST_STAGE_FILE} and {HEADS_FILE} have different outputs")
    return classifier


def _compute_version(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:12]
