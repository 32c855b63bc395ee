"""Runs the paper's models on prepared data, each at most once."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from tqdm import tqdm

from app.classifier.labels import SUICIDE
from app.classifier.model import Classifier
from app.classifier.model_directory import load_classifier
from app.classifier.pretrained import require_torch
from app.core.errors import AppError
from app.core.settings import get_settings
from app.study.corpus import Example
from app.study.entries import Entry, StudyOptions
from app.study.linear_models import compute_tfidf_features, run_logistic_regression, run_svm
from app.study.preparation import StudyData, sample_by_class, sample_stratified
from app.study.results import Predictions, Result, ResultStore, compute_digest, serialize_examples
from app.study.zero_shot import run_zero_shot

if TYPE_CHECKING:
    from app.study.frozen_encoder import FrozenEncoder

# A rare class counts as much as any in macro F1, so it gets at least this fraction of a test sample.
_MIN_CLASS_FRACTION = 0.05
_ANSWERS_FILE = "zero-shot-answers.jsonl"


class Comparison:
    """`class_priors` weights the test posts by class. The default is the test set's own class counts."""

    def __init__(
        self, data: StudyData, class_priors: Mapping[str, float] | None, options: StudyOptions, output_directory: Path
    ) -> None:
        self.data, self.options, self.output_directory = data, options, output_directory
        self.class_priors = class_priors or Counter(example.label for example in data.test)
        # Results are comparable only for the same posts and the same split.
        split_digest = compute_digest(serialize_examples(data.train["none"]), serialize_examples(data.test))
        self.result_store = ResultStore(output_directory / "results" / split_digest)

    def run_entry(self, entry: Entry) -> bool:
        """Compute and save the result of `entry`. Return False if it was already saved with the same inputs."""
        train_examples = self._sample_train_examples(entry.balancing) if entry.balancing else []
        notes = list(self._iter_notes(entry, len(train_examples)))
        input_digest = compute_digest(
            entry, notes, serialize_examples(train_examples), serialize_examples(self._test_examples), self.options.seed
        )
        if any(result.input_digest == input_digest for result in self.result_store.list_results()):
            return False
        y_true = [example.label for example in self._test_examples]
        self.result_store.save(Result(entry, notes, input_digest, y_true, self._predict(entry, train_examples)))
        return True

    def get_checkpoint_directory(self, entry: Entry) -> Path:
        name = re.sub(r"[^\w.-]+", "--", f"{entry.base}-{entry.balancing}").lstrip("-.")
        return self.output_directory / "checkpoints" / name

    def _predict(self, entry: Entry, train_examples: list[Example]) -> Predictions:
        options = self.options
        train_texts = [example.text for example in train_examples]
        y_train = [example.label for example in train_examples]
        test_texts = [example.text for example in self._test_examples]
        original_texts = [example.original_text for example in self._test_examples]
        match entry.model.split("-"):
            case ["tfidf", kind]:
                x_train, x_test = compute_tfidf_features(train_texts, test_texts)
                run_model = run_svm if kind == "svm" else run_logistic_regression
                return run_model(x_train, y_train, x_test, options)
            case ["frozen", kind]:
                x_train, x_test = map(self._frozen_encoder.embed_texts, (train_texts, test_texts))
                if kind == "logreg":
                    return run_logistic_regression(x_train, y_train, x_test, options)
                from app.study.frozen_encoder import run_small_network

                return run_small_network(x_train, y_train, x_test, is_recurrent=kind == "rnn", seed=options.seed)
            case ["fine", "tuned"]:
                require_torch("Fine-tuning")
                from app.study.fine_tuning import run_fine_tuning

                checkpoint_directory = self.get_checkpoint_directory(entry)
                return run_fine_tuning(str(entry.base), train_examples, test_texts, options, checkpoint_directory)
            case ["zero", "shot"]:
                return run_zero_shot(original_texts, self.output_directory / _ANSWERS_FILE)
            case _:
                return self._run_current_model(original_texts)

    def _run_current_model(self, texts: list[str]) -> Predictions:
        progress = tqdm(self._classifier.screen_many(texts), "Screening", len(texts), unit="post", delay=3)
        verdicts = list(progress)
        return Predictions([verdict.label for verdict in verdicts], [verdict.scores[SUICIDE] for verdict in verdicts])

    def _iter_notes(self, entry: Entry, train_count: int) -> Iterator[str]:
        """Yield each difference between this run of `entry` and the paper's."""
        options = self.options
        if entry.balancing and train_count < (total_count := len(self.data.train[entry.balancing])):
            yield f"Trained on {train_count:,} of {total_count:,} posts"
        if len(self._test_examples) < len(self.data.test):
            yield f"Tested on {len(self._test_examples):,} of {len(self.data.test):,} posts"
        if entry.balancing == "full" and not self.data.has_synonyms:
            yield "EDA without synonyms"
        if options.fast_solvers and entry.model.endswith(("logreg", "svm")):
            yield "liblinear in place of SVC" if entry.model.endswith("svm") else "L-BFGS in place of saga"
        if entry.model == "fine-tuned":
            yield f"{options.epochs} epoch{'s' * (options.epochs > 1)} at learning rate {options.learning_rate:g}"
        if entry.model == "current":
            yield f"Version {self._classifier.version}"

    def _sample_train_examples(self, balancing: str) -> list[Example]:
        examples = self.data.train[balancing]
        if self.options.train_size:
            examples = sample_stratified(examples, self.options.train_size, Random(self.options.seed))
        if len({example.label for example in examples}) < 2:
            raise AppError("--train-sample leaves fewer than two classes.")
        return examples

    @cached_property
    def _test_examples(self) -> list[Example]:
        if not (size := self.options.test_size):
            return self.data.test
        total = sum(self.class_priors.values())
        weights = {label: max(prior / total, _MIN_CLASS_FRACTION) for label, prior in self.class_priors.items()}
        max_counts = {label: max(1, round(size * weight / sum(weights.values()))) for label, weight in weights.items()}
        return sample_by_class(self.data.test, max_counts, Random(self.options.seed))

    @cached_property
    def _frozen_encoder(self) -> FrozenEncoder:
        require_torch("A frozen encoder")
        from app.study.frozen_encoder import FrozenEncoder

        return FrozenEncoder(self.options.encoder)

    @cached_property
    def _classifier(self) -> Classifier:
        return load_classifier(get_settings().model)
