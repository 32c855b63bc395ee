import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from app.core.errors import AppError
from app.training.recipe import VocabularyConfig
from app.training.vocabulary import prune_vocabulary

TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁дом", "▁The", "▁кот", "▁the", "▁niño", "▁größe", "雨", "<mask>"]
CONFIG = VocabularyConfig(alphabet="ñ", frequent_token_count=7)


@pytest.fixture
def tokenizer():
    tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in TOKENS], unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.add_special_tokens(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    return tokenizer


def test_prune_vocabulary_drops_upper_case_and_rare_tokens_outside_alphabet(tokenizer):
    pruned, _ = prune_vocabulary(tokenizer, CONFIG)
    assert set(TOKENS) - set(pruned.get_vocab()) == {"▁The", "▁кот", "▁größe"}


def test_prune_vocabulary_maps_new_ids_to_original_ids(tokenizer):
    pruned, original_ids = prune_vocabulary(tokenizer, CONFIG)
    text = "the niño дом 雨 ☂"
    assert [original_ids[token_id] for token_id in pruned.encode(text).ids] == tokenizer.encode(text).ids
    assert pruned.get_vocab_size() == len(original_ids)


def test_prune_vocabulary_rejects_wordpiece():
    with pytest.raises(AppError, match="needs a Unigram tokenizer"):
        prune_vocabulary(Tokenizer(models.WordPiece({"[UNK]": 0})), CONFIG)
