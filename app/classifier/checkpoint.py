"""Serves a Hugging Face sequence classifier, and maps its classes to the Screener's outputs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from app.classifier.heads import Heads
from app.classifier.labels import LABELS, REQUIRED_SIGNALS, normalize_label
from app.classifier.model import Classifier
from app.classifier.pretrained import load_config, load_splitter, load_weights, require_torch, select_device
from app.core.errors import AppError
from app.core.settings import get_settings

if TYPE_CHECKING:
    from app.classifier.checkpoint_encoder import CheckpointEncoder

# With the start and end tokens, this is the 128 on which the paper trains.
_WINDOW_TOKENS = 126
_OUTPUTS = (*LABELS, *REQUIRED_SIGNALS)
# If all three are under 0.25, `none` is over 0.25. So a window with any other top class is flagged.
CHECKPOINT_THRESHOLDS = dict.fromkeys(REQUIRED_SIGNALS, 0.25)
# A post scores as nearly its highest window, because a checkpoint was not trained with any other pooling.
IDENTITY_HEADS = Heads(
    REQUIRED_SIGNALS, np.eye(len(_OUTPUTS)), np.zeros(len(_OUTPUTS)), np.full(len(REQUIRED_SIGNALS), 4.0)
)


def load_checkpoint_classifier(name: str) -> Classifier:
    return build_checkpoint_classifier(load_checkpoint_encoder(name))


def build_checkpoint_classifier(encoder: CheckpointEncoder) -> Classifier:
    version = encoder.compute_version()
    return Classifier(version, encoder.splitter, encoder.to(select_device()), IDENTITY_HEADS, CHECKPOINT_THRESHOLDS)


def load_checkpoint_encoder(name: str) -> CheckpointEncoder:
    require_torch(f"{name} is not a model directory of the Screener's own. A Hugging Face checkpoint")
    config = load_config(name)
    class_names = [str(config.id2label[index]) for index in sorted(config.id2label)]
    output_names = map_labels(name, class_names, get_settings().model_labels)
    splitter = load_splitter(name, _WINDOW_TOKENS)

    from app.classifier.checkpoint_encoder import CheckpointEncoder

    model = load_weights("AutoModelForSequenceClassification", name, require_all_weights=True)
    return CheckpointEncoder(model, output_names, splitter)


def map_labels(model_name: str, class_names: list[str], overrides: Mapping[str, str]) -> list[str]:
    """Return the label or signal for each of `class_names`. Every label needs at least one class."""
    output_names = [normalize_label(overrides.get(name, name)) for name in class_names]
    if len(class_names) < len(LABELS):
        raise AppError(
            f"{model_name} has {len(class_names)} classes, and the Screener needs its ten. "
            f"To fine-tune it on them, run: screener model train FILE --base {model_name} --out DIR"
        )
    unknown_names = [name for name, output in zip(class_names, output_names, strict=True) if output not in _OUTPUTS]
    if unknown_names:
        raise AppError(
            f"{model_name} has classes that the Screener does not know: {', '.join(unknown_names[:12])}. Map each, as "
            f"""in SCREENER_MODEL_LABELS='{{"{unknown_names[0]}": "suicide"}}', to one of {", ".join(LABELS)}."""
        )
    if missing_labels := [label for label in LABELS if label not in output_names]:
        raise AppError(
            f"{model_name} has no class for {', '.join(missing_labels)}. SCREENER_MODEL_LABELS maps its classes."
        )
    return output_names
