"""Prunes a multilingual vocabulary, whose embeddings are most of such a model's size."""

import string

import orjson
from tokenizers import Tokenizer

from app.core.errors import AppError
from app.training.recipe import VocabularyConfig


def prune_vocabulary(tokenizer: Tokenizer, config: VocabularyConfig) -> tuple[Tokenizer, list[int]]:
    """Return the pruned tokenizer, and the original id of each of its tokens.

    Tokens are sorted by frequency, after the special tokens, so those keep their ids. Normalized text has no upper
    case, so tokens that have any are dropped.
    """
    definition = orjson.loads(tokenizer.to_str())
    if (model_type := definition["model"]["type"]) != "Unigram":
        raise AppError(f"`vocabulary` needs a Unigram tokenizer, and the base has a {model_type} tokenizer.")
    entries = definition["model"]["vocab"]
    alphabet = {"▁", *string.printable, *config.alphabet}
    token_ids = [
        token_id
        for token_id, (token, _) in enumerate(entries)
        if token == token.lower()
        and (token_id < config.frequent_token_count or len(token) == 1 or alphabet.issuperset(token))
    ]
    definition["model"]["vocab"] = [entries[token_id] for token_id in token_ids]
    added_tokens = definition["added_tokens"]
    definition["added_tokens"] = [token for token in added_tokens if token["id"] < config.frequent_token_count]
    return Tokenizer.from_str(orjson.dumps(definition).decode()), token_ids
