"""Trains a recipe's networks in order: the teacher, the encoder from the teacher, the first stage from the encoder."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import orjson
import torch

from app.classifier.pretrained import load_splitter, select_device
from app.classifier.windows import WindowSplitter
from app.core.errors import AppError
from app.training.corpus import Corpus, build_corpus
from app.training.datasets import Row
from app.training.foreign_words import compute_foreign_embeddings, extend_tokenizer, select_foreign_words
from app.training.network import Network, create_first_stage, load_network
from app.training.recipe import EncoderConfig, FirstStageConfig, Recipe, TrainingConfig
from app.training.trainer import Trainer, predict_windows, save_atomically
from app.training.vocabulary import prune_vocabulary
from app.training.warm_start import load_initial_weights

# A network's weights depend on its own section of the recipe, and on the sections of those before it.
_NETWORK_NAMES = ("teacher", "encoder", "first_stage")

# The corpus, and the logits of each of its windows to distill from, if any.
TrainingInputs = tuple[Corpus, torch.Tensor | None]


class TrainingRun:
    """Keeps each finished step in `checkpoint_directory`, named by a digest of its inputs, and never repeats it."""

    def __init__(
        self,
        recipe: Recipe,
        train_rows: dict[str, list[Row]],
        checkpoint_directory: Path,
        data_directories: Sequence[Path] = (),
    ) -> None:
        self.data_directories = data_directories
        self.recipe, self.train_rows, self.checkpoint_directory = recipe, train_rows, checkpoint_directory
        self.splitter = load_splitter(recipe.encoder.base, recipe.window_tokens)
        if recipe.teacher:
            teacher_tokenizer = load_splitter(recipe.teacher.base, recipe.window_tokens).tokenizer
            if teacher_tokenizer.get_vocab() != self.splitter.tokenizer.get_vocab():
                raise AppError(f"{recipe.teacher.base} and {recipe.encoder.base} must have the same vocabulary.")
        self.token_ids: list[int] | None = None
        if recipe.vocabulary:
            tokenizer, self.token_ids = prune_vocabulary(self.splitter.tokenizer, recipe.vocabulary)
            self.splitter = WindowSplitter(tokenizer, self.splitter.max_tokens)
        self.foreign_words: list[str] = []
        if recipe.foreign_words:
            word_count = recipe.foreign_words.word_count
            words_by_token = select_foreign_words(self.splitter.tokenizer, recipe.languages, word_count)
            tokenizer = extend_tokenizer(self.splitter.tokenizer, words_by_token)
            self.foreign_words = list(words_by_token.values())
            self.splitter = WindowSplitter(tokenizer, self.splitter.max_tokens)
        checkpoint_directory.mkdir(parents=True, exist_ok=True)

    @cached_property
    def corpus(self) -> Corpus:
        return build_corpus(self.recipe, self.train_rows, self.splitter)

    @cached_property
    def _rows_digest(self) -> str:
        return hashlib.sha256(orjson.dumps(self.train_rows, default=list)).hexdigest()

    def train_encoder(self) -> Network:
        config = self.recipe.encoder
        return self._train_network("encoder", self._load_base(config), config, self._load_encoder_inputs)

    def train_first_stage(self, encoder: Network) -> Network | None:
        if (config := self.recipe.first_stage) is None:
            return None
        torch.manual_seed(self.recipe.seed)
        network = create_first_stage(config, encoder)
        return self._train_network(
            "first_stage", network, config, lambda: self._load_first_stage_inputs(config, encoder)
        )

    def _load_first_stage_inputs(self, config: FirstStageConfig, encoder: Network) -> TrainingInputs:
        if not config.label_only_examples:
            return self.corpus, self._score_corpus(encoder, config)
        datasets = {
            name: self.recipe.datasets[name].model_copy(update={"example_count": count})
            for name, count in config.label_only_examples.items()
        }
        return build_corpus(self.recipe.model_copy(update={"datasets": datasets}), self.train_rows, self.splitter), None

    def _load_encoder_inputs(self) -> TrainingInputs:
        if (config := self.recipe.teacher) is None:
            return self.corpus, None
        logits_path = self._get_path("teacher", "logits")
        if not logits_path.exists():
            teacher = self._train_network("teacher", self._load_base(config), config, lambda: (self.corpus, None))
            save_atomically(self._score_corpus(teacher, config).half().cpu(), logits_path)
        return self.corpus, torch.load(logits_path)

    def _load_base(self, config: EncoderConfig) -> Network:
        torch.manual_seed(self.recipe.seed)
        network = load_network(config, self.token_ids)
        if config.initial_model:
            paths = [directory / config.initial_model for directory in self.data_directories]
            load_initial_weights(network, next(filter(Path.is_dir, paths), Path(config.initial_model)))
        if self.recipe.foreign_words:
            embeddings, path = network.encoder.get_input_embeddings().weight, self._get_path("encoder", "words")
            if not path.exists():
                arguments = self.foreign_words, self.splitter.tokenizer, embeddings, self.recipe.foreign_words
                save_atomically(compute_foreign_embeddings(*arguments), path)
            extended = torch.nn.Embedding.from_pretrained(torch.cat([embeddings, torch.load(path)]))
            network.encoder.set_input_embeddings(extended)
        return network

    def _score_corpus(self, network: Network, config: TrainingConfig) -> torch.Tensor:
        return predict_windows(network, self.corpus, np.arange(len(self.corpus.class_targets)), config.batch_tokens)

    def _train_network(
        self, name: str, network: Network, config: TrainingConfig, load_inputs: Callable[[], TrainingInputs]
    ) -> Network:
        network.to(select_device())
        weights_path, checkpoint_path = self._get_path(name, "weights"), self._get_path(name, "checkpoint")
        if not weights_path.exists():
            trainer = Trainer(network, config, *load_inputs(), checkpoint_path, self.recipe.seed)
            trainer.train(name.replace("_", " ").capitalize())
            save_atomically(
                {key: value.detach().half().cpu() for key, value in trainer.parameters.items()}, weights_path
            )
            checkpoint_path.unlink(missing_ok=True)
        network.load_state_dict(torch.load(weights_path), strict=False)
        network.eval()
        return network

    def _get_path(self, network_name: str, kind: str) -> Path:
        later_names = _NETWORK_NAMES[_NETWORK_NAMES.index(network_name) + 1 :]
        settings = self.recipe.model_dump_json(exclude={"calibration", *later_names})
        digest = hashlib.sha256((settings + self._rows_digest).encode()).hexdigest()[:12]
        return self.checkpoint_directory / f"{network_name}-{digest}-{kind}.pt"
