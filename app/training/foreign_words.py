"""Extends an English encoder's vocabulary with the frequent words of other languages.

Each new word's embedding is a blend of those of its nearest English words, as a multilingual encoder judges them. The
English model then starts with a rough word-by-word translation, which training on that language refines.
"""

import unicodedata
from collections.abc import Collection, Sequence
from itertools import batched, groupby

import orjson
import torch
import wordfreq
from tokenizers import Tokenizer

from app.classifier.pretrained import load_tokenizer, load_weights
from app.core.errors import AppError
from app.training.recipe import ForeignWordsConfig

_ENGLISH_WORD_COUNT = 12_000
_MIN_WORD_LENGTH = 3
_MIN_ZIPF_EXCESS = 1.3  # A word must be this much more frequent in its language than in English, in Zipf units.
_NEIGHBOR_COUNT = 4
_SIMILARITY_SCALE = 30
_BATCH_SIZE = 512


def select_foreign_words(tokenizer: Tokenizer, languages: Collection[str], word_count: int) -> dict[str, str]:
    """Return the words to add, keyed by their token, which has no diacritics because uncased BERT strips them."""
    words_by_token: dict[str, str] = {}
    for language in (language for language in languages if language != "en"):
        for word in wordfreq.top_n_list(language, word_count):
            token = "".join(char for char in unicodedata.normalize("NFD", word) if not unicodedata.combining(char))
            if (
                word.isalpha()
                and len(word) >= _MIN_WORD_LENGTH
                and tokenizer.token_to_id(token) is None
                and wordfreq.zipf_frequency(word, "en") < wordfreq.zipf_frequency(word, language) - _MIN_ZIPF_EXCESS
            ):
                words_by_token.setdefault(token, word)
    return words_by_token


def extend_tokenizer(tokenizer: Tokenizer, tokens: Collection[str]) -> Tokenizer:
    definition = orjson.loads(tokenizer.to_str())
    if (model_type := definition["model"]["type"]) != "WordPiece":
        raise AppError(f"`foreign_words` needs a WordPiece tokenizer, and the base has a {model_type} tokenizer.")
    vocabulary = definition["model"]["vocab"]
    vocabulary |= {token: token_id for token_id, token in enumerate(tokens, len(vocabulary))}
    return Tokenizer.from_str(orjson.dumps(definition).decode())


@torch.no_grad()  # type: ignore[untyped-decorator]
def compute_foreign_embeddings(
    words: Sequence[str], tokenizer: Tokenizer, base_embeddings: torch.Tensor, config: ForeignWordsConfig
) -> torch.Tensor:
    """Return one row for each of `words`, in the space of `base_embeddings`, whose rows `tokenizer` indexes."""
    english_words = [
        word
        for word in wordfreq.top_n_list("en", _ENGLISH_WORD_COUNT)
        if word.isalpha() and tokenizer.token_to_id(word) is not None
    ]
    english, foreign = _embed_words(config.aligner, [*english_words, *words]).split([len(english_words), len(words)])
    mean = english.mean(0)
    english, foreign = (torch.nn.functional.normalize(vectors - mean) for vectors in (english, foreign))
    similarities, neighbor_indices = (foreign @ english.T).topk(min(_NEIGHBOR_COUNT, len(english_words)))
    neighbors = base_embeddings[[tokenizer.token_to_id(word) for word in english_words]][neighbor_indices]
    blends = ((similarities * _SIMILARITY_SCALE).softmax(1)[..., None] * neighbors).sum(1)
    return torch.nn.functional.normalize(blends) * neighbors.norm(dim=2).mean(1, keepdim=True)


def _embed_words(model_name: str, words: Sequence[str]) -> torch.Tensor:
    """Return the mean final state of each word. Words of one length are batched together, so nothing is padded."""
    token_ids = load_tokenizer(model_name)(list(words))["input_ids"]
    model = load_weights("AutoModel", model_name).eval()
    embeddings = torch.zeros(len(words), model.config.hidden_size)
    lengths = [len(ids) for ids in token_ids]
    for _, indices in groupby(sorted(range(len(words)), key=lengths.__getitem__), lengths.__getitem__):
        for batch in batched(indices, _BATCH_SIZE, strict=False):
            embeddings[list(batch)] = model(torch.tensor([token_ids[index] for index in batch]))[0].mean(1)
    return embeddings
