"""The models that can be compared, and the options with which a run may differ from the paper."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from app.core.settings import get_settings

# In the order in which the models run and are shown.
MODEL_TITLES = {
    "tfidf-logreg": "TF-IDF, logistic regression",
    "tfidf-svm": "TF-IDF, SVM",
    "frozen-logreg": "Frozen {}, logistic regression",
    "frozen-rnn": "Frozen {}, RNN",
    "frozen-dnn": "Frozen {}, DNN",
    "fine-tuned": "Fine-tuned {}",
    "zero-shot": "Zero-shot {}",
    "current": "Current model: {}",
}
BALANCING_TITLES = {"full": "downsampling and EDA", "downsampled": "downsampling only", "none": "no balancing"}


@dataclass(frozen=True)
class StudyOptions:
    encoder: str
    bases: Sequence[str]
    epochs: int
    learning_rate: float
    fast_solvers: bool
    train_size: int | None
    test_size: int | None
    seed: int


@dataclass(frozen=True)
class Entry:
    """One model of the comparison. The field names are keys in a result file."""

    model: str  # A key of MODEL_TITLES.
    base: str | None  # The encoder, language model or model directory that it uses.
    balancing: str | None  # A key of BALANCING_TITLES, or None for a model that the study does not train.

    @property
    def name(self) -> str:
        return MODEL_TITLES[self.model].format((self.base or "").rstrip("/").rpartition("/")[2])

    @property
    def title(self) -> str:
        if self.balancing is None or self.balancing == "full":
            return self.name
        return f"{self.name}, {BALANCING_TITLES[self.balancing]}"


def iter_entries(models: Sequence[str], balancings: Sequence[str], options: StudyOptions) -> Iterator[Entry]:
    for model in (model for model in MODEL_TITLES if model in models):
        if model == "zero-shot":
            yield Entry(model, get_settings().llm_model, None)
        elif model == "current":
            yield Entry(model, get_settings().model or "bundled", None)
        else:
            bases = options.bases if model == "fine-tuned" else [options.encoder if "frozen" in model else None]
            yield from (Entry(model, base, balancing) for base in bases for balancing in balancings)
