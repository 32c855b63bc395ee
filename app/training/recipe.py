"""The recipe: a TOML file that defines datasets, the networks to train on them, and the calibration."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from app.classifier.labels import NONE, POSSIBLE_RISK, SIGNALS
from app.core.errors import AppError
from app.training.targets import TARGETS


def _require_one_of(names: tuple[str, ...]) -> AfterValidator:
    def validate_name(name: str) -> str:
        if name not in names:
            raise ValueError(f"{name} is not one of {', '.join(names)}")
        return name

    return AfterValidator(validate_name)


Fraction = Annotated[float, Field(ge=0, le=1)]
Label = Annotated[str, _require_one_of(tuple(TARGETS))]
Signal = Annotated[str, _require_one_of(SIGNALS)]
ThresholdName = Annotated[str, _require_one_of((*SIGNALS, POSSIBLE_RISK))]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class DatasetConfig(_StrictModel):
    """The rows of `files` that match every filter. File, label and source names may hold `*`."""

    files: list[str] = []
    labels: list[str] = ["*"]
    sources: list[str] = ["*"]
    min_length: NonNegativeInt = 0  # In characters.
    relabel: dict[str, Label] = {}
    unknown_signals: list[Signal] = []  # Left out of the loss for every row.
    mask_disputed: bool = False  # Leave out of the loss what `Recipe.disputed_files` lists for a row.
    class_weight: NonNegativeFloat = 1  # The weight of the ten-class loss.
    signal_weight: NonNegativeFloat = 1
    validation_fraction: Fraction = 0
    # The number of training examples, each augmented independently. The default is one for each row.
    example_count: PositiveInt | None = None
    # `sentence` keeps one random sentence. `bury` puts the row inside text from the dataset `context`, and `reply`
    # gives it a random parent from there.
    transform: Literal["sentence", "bury", "reply"] | None = None
    context: str | None = None


class TrainingConfig(_StrictModel):
    epochs: PositiveInt = 1
    learning_rate: PositiveFloat = 1e-4
    batch_tokens: PositiveInt = 1024
    dropout: Fraction = 0
    label_weight: NonNegativeFloat = 1  # The weight of the labels' loss, beside 1 for distillation.
    temperature: PositiveFloat = 2  # For distillation.
    epoch_sizes: dict[str, NonNegativeInt] = {}  # Examples an epoch, by dataset. The default is all of them.
    # From the second epoch, this many of a harmless dataset's highest-scoring examples are added.
    hard_negatives: dict[str, PositiveInt] = {}


class EncoderConfig(TrainingConfig):
    base: str
    layer_count: PositiveInt | None = None  # Keep only the lowest layers of `base`.
    frozen_layer_count: NonNegativeInt = 0  # The lowest layers that training leaves unchanged.
    # A model directory that was trained from `base`, beside the recipe or in the data directory, to continue from.
    initial_model: str | None = None


class FirstStageConfig(TrainingConfig):
    """A small BERT that is distilled from the encoder, or trained on the labels alone."""

    layer_count: PositiveInt = 3
    hidden_size: int = Field(128, gt=0, multiple_of=32)
    # If given, the number of examples from each dataset. They are not scored by the encoder, which saves its time.
    label_only_examples: dict[str, PositiveInt] = {}


class VocabularyConfig(_StrictModel):
    """Prunes a Unigram vocabulary to single characters, tokens in `alphabet`, and the most frequent tokens."""

    alphabet: str  # The letters beside ASCII.
    frequent_token_count: PositiveInt


class ForeignWordsConfig(_StrictModel):
    """Adds the most frequent words of each of `Recipe.languages` to an English WordPiece vocabulary."""

    aligner: str  # A multilingual sentence encoder.
    word_count: PositiveInt  # For each language.


class ThresholdConfig(_StrictModel):
    """Limits on the fraction of each validation dataset that reaches a threshold. `min_rate` prevails."""

    max_rate: dict[str, Fraction] = Field(min_length=1)
    min_rate: dict[str, Fraction] = {}


class CalibrationConfig(_StrictModel):
    """What is fitted on validation rows, after the encoder is quantized."""

    ngram_datasets: list[str] = []  # The datasets whose training rows fit the n-gram model.
    class_datasets: dict[str, PositiveFloat] = {}  # These fit the ten-class probabilities, each with its weight.
    class_priors: dict[str, PositiveFloat] = {}  # The expected class frequencies. The default is those of the rows.
    pooling_inverse_temperatures: dict[Signal, PositiveFloat] = {}
    # For each signal, the datasets whose validation rows refit its output layer, each with its rows' weight.
    signal_datasets: dict[Signal, dict[str, PositiveFloat]] = {}
    thresholds: dict[ThresholdName, ThresholdConfig] = {}
    # For each dataset, the fraction of the encoder's flagged posts that the first stage may clear.
    max_first_stage_loss: dict[str, Fraction] = {}
    # Datasets that only calibration reads, so that changing them does not restart training.
    datasets: dict[str, DatasetConfig] = {}

    def list_validation_datasets(self) -> list[str]:
        limits = (name for config in self.thresholds.values() for name in config.max_rate | config.min_rate)
        refits = (name for weights in self.signal_datasets.values() for name in weights)
        return list(dict.fromkeys([*self.class_datasets, *limits, *refits, *self.max_first_stage_loss, *self.datasets]))


class Recipe(_StrictModel):
    seed: int = 0
    window_tokens: int = Field(96, ge=8)
    max_windows: PositiveInt = 4  # Training reads only this many windows of a post.
    languages: list[str] = ["en"]
    vocabulary: VocabularyConfig | None = None
    foreign_words: ForeignWordsConfig | None = None
    validation_sources: list[str] = []  # Sources that no dataset trains on.
    disputed_files: list[str] = []
    datasets: dict[str, DatasetConfig] = Field(min_length=1)
    teacher: EncoderConfig | None = None
    encoder: EncoderConfig
    first_stage: FirstStageConfig | None = None
    calibration: CalibrationConfig = CalibrationConfig()

    @model_validator(mode="after")
    def validate_dataset_names(self) -> Self:
        training_names = {*self.calibration.ngram_datasets}
        for network in filter(None, (self.teacher, self.encoder, self.first_stage)):
            training_names |= {*network.epoch_sizes, *network.hard_negatives}
        training_names.update(self.first_stage.label_only_examples if self.first_stage else ())
        for name, dataset in self.datasets.items():
            if dataset.transform in ("bury", "reply"):
                if dataset.context is None:
                    raise ValueError(f"the dataset {name} needs a `context` for its transform")
                training_names.add(dataset.context)
        validation_names = set(self.calibration.list_validation_datasets()) - set(self.calibration.datasets)
        if unknown_names := (training_names | validation_names) - set(self.datasets):
            raise ValueError(f"there is no dataset named {', '.join(sorted(unknown_names))}")
        if duplicate_names := set(self.datasets) & set(self.calibration.datasets):
            raise ValueError(f"the dataset {min(duplicate_names)} is defined twice")
        if self.first_stage and not self.calibration.max_first_stage_loss:
            raise ValueError("`first_stage` needs `calibration.max_first_stage_loss`")
        if self.foreign_words and (self.vocabulary or self.teacher):
            raise ValueError("`foreign_words` cannot be combined with `vocabulary` or `teacher`")
        return self


def load_recipe(path: Path) -> Recipe:
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if "stages" in content:
            raise AppError(f"{path.name} has `stages`, of the first release's format. See CHANGELOG.md to convert it.")
        return Recipe.model_validate(content)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise AppError(f"{path.name} is not TOML: {error}") from None
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"])) or "recipe"
        raise AppError(f"{path.name}: {location}: {first_error['msg']}") from None


def build_default_recipe(base: str, epochs: int, learning_rate: float) -> Recipe:
    """Return the recipe for a team's own tables: every row in each epoch, with a tenth held out for validation."""
    max_rates = dict.fromkeys(SIGNALS, 0.01) | {"risk": 0.02, POSSIBLE_RISK: 0.05, "abuse": 0.02, "distress": 0.02}
    thresholds = {name: ThresholdConfig(max_rate={"harmless": rate}) for name, rate in max_rates.items()}
    thresholds["imminent"] = ThresholdConfig(max_rate={"not_imminent": 0.2})
    return Recipe(
        datasets={"all": DatasetConfig(validation_fraction=0.1)},
        encoder=EncoderConfig(base=base, epochs=epochs, learning_rate=learning_rate),
        calibration=CalibrationConfig(
            ngram_datasets=["all"],
            class_datasets={"all": 1},
            thresholds=thresholds,
            datasets={
                "harmless": DatasetConfig(labels=[NONE], validation_fraction=0.1),
                "not_imminent": DatasetConfig(labels=["risk"], validation_fraction=0.1),
            },
        ),
    )
