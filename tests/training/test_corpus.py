from random import Random

import numpy as np
import pytest
from tokenizers import Tokenizer

from app.classifier.labels import SIGNALS
from app.classifier.windows import WindowSplitter
from app.core.resources import MODELS_DIRECTORY
from app.training.augmentation import transform_row
from app.training.corpus import UNKNOWN_CLASS, build_corpus
from app.training.datasets import Row
from app.training.recipe import DatasetConfig, Recipe

RISK_ROW = Row("I want to end my life.", "risk", "forum")
HARMLESS_ROW = Row("It rained all day here. We made a big pot of soup.", "none", "forum")


@pytest.fixture(scope="module")
def splitter():
    return WindowSplitter(Tokenizer.from_file(str(MODELS_DIRECTORY / "tokenizer.json")), 32)


def build_test_corpus(splitter, rows, config=None, **options):
    recipe = Recipe(encoder={"base": "any"}, datasets={"all": config or {}}, **options)
    return build_corpus(recipe, {"all": rows}, splitter)


def test_transform_row_keeps_one_sentence():
    config = DatasetConfig(transform="sentence")
    texts = {transform_row(HARMLESS_ROW, config, [], Random(seed)).text for seed in range(20)}
    assert texts == {"It rained all day here.", "We made a big pot of soup."}


def test_transform_row_surrounds_text_with_context():
    row = transform_row(RISK_ROW, DatasetConfig(transform="bury"), [HARMLESS_ROW], Random(0))
    assert RISK_ROW.text in row.text
    assert "soup" in row.text
    assert row.label == "risk"


def test_transform_row_adds_parent():
    row = transform_row(HARMLESS_ROW, DatasetConfig(transform="reply"), [RISK_ROW], Random(0))
    assert row == HARMLESS_ROW._replace(parent_text=RISK_ROW.text)


def test_build_corpus_depends_only_on_seed(splitter):
    first, second, third = (
        build_test_corpus(splitter, [RISK_ROW, HARMLESS_ROW], {"example_count": 50}, seed=seed).tokens.tolist()
        for seed in (0, 0, 1)
    )
    assert first == second
    assert first != third


def test_build_corpus_marks_unknown_targets(splitter):
    corpus = build_test_corpus(splitter, [Row("A post", "hate", "forum", unknown_signals=("risk",))])
    unknown_signals = [signal for index, signal in enumerate(SIGNALS) if np.isnan(corpus.signal_targets[0, index])]
    assert unknown_signals == ["risk", "threat"]
    assert corpus.class_targets.tolist() == [UNKNOWN_CLASS]


def test_build_corpus_limits_window_count(splitter):
    row = HARMLESS_ROW._replace(text=f"{HARMLESS_ROW.text} " * 50)
    assert build_test_corpus(splitter, [row], max_windows=3).window_count == 3


def test_build_corpus_joins_reply_to_parent_in_one_window(splitter):
    corpus = build_test_corpus(splitter, [Row("Me too", "risk", "forum", parent_text=RISK_ROW.text)])
    assert corpus.window_count == 1
    assert corpus.tokens.tolist().count(splitter.add_special_tokens(())[-1]) == 2


def test_split_batches_keeps_every_example_in_order(splitter):
    corpus = build_test_corpus(splitter, [RISK_ROW, HARMLESS_ROW], {"example_count": 50})
    batches = corpus.split_batches(np.arange(50), batch_tokens=100)
    assert np.concatenate(batches).tolist() == list(range(50))
    assert len(batches) == len(corpus.tokens) // 100 + 1
