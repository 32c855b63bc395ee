"""Tiny Hugging Face checkpoints with random weights."""

import pytest

from app.screening.labels import LABELS

MODEL_TYPES = ["bert", "roberta", "modernbert"]
WORD_BY_LABEL = dict(
    zip(LABELS, "hopeless panic manic deadline avoidant schoolyard slur sexist heathen garden".split(), strict=True)  # noqa: SIM905
)
FILLER_WORDS = ["a", "the", "day", "post", "again", "today"]
TRAINING_ROWS = [
    (f"{prefix} {word} {suffix}", label)
    for label, word in WORD_BY_LABEL.items()
    for prefix in FILLER_WORDS
    for suffix in FILLER_WORDS
]
_VOCABULARY = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *WORD_BY_LABEL.values(), *FILLER_WORDS]


def save_tiny_model(output_directory, family="bert", classes=None, **config_overrides):
    """Save an encoder, or a sequence classifier if `classes` is given. Skips the test if torch is missing."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    options = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    options |= {"vocab_size": len(_VOCABULARY), "max_position_embeddings": 40, "pad_token_id": 1}
    if family == "modernbert":
        options |= {"local_attention": 8, "bos_token_id": 2, "eos_token_id": 3, "cls_token_id": 2, "sep_token_id": 3}
    if classes:
        # Large weights, so that the scores depend on the words.
        options |= {"id2label": dict(enumerate(classes)), "initializer_range": 0.2}
    model_class = transformers.AutoModelForSequenceClassification if classes else transformers.AutoModel
    model_class.from_config(transformers.AutoConfig.for_model(family, **options | config_overrides)).save_pretrained(
        output_directory
    )
    transformers.BertTokenizer({word: token_id for token_id, word in enumerate(_VOCABULARY)}).save_pretrained(
        output_directory
    )
    return str(output_directory)
