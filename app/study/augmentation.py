"""Easy Data Augmentation (EDA; Wei and Zou, 2019): derives a new post from an existing one by a random edit."""

from random import Random

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from app.study.corpus import clean_post_text
from app.study.wordnet import Synonyms

_EDITED_FRACTION = 0.1


def apply_eda(text: str, synonyms: Synonyms, rng: Random) -> str:
    """Replace, insert, swap or delete words. If no word of `text` is in `synonyms`, only swap or delete."""
    words = text.split()
    edit_count = max(1, int(_EDITED_FRACTION * len(words)))
    indices = [index for index, word in enumerate(words) if word in synonyms and word not in ENGLISH_STOP_WORDS]
    match rng.choice(["swap", "delete", *(["replace", "insert"] if indices else [])]):
        case "replace":
            for index in rng.sample(indices, min(edit_count, len(indices))):
                words[index] = rng.choice(synonyms[words[index]])
        case "insert":
            for word in [words[index] for index in rng.choices(indices, k=edit_count)]:
                words.insert(rng.randint(0, len(words)), rng.choice(synonyms[word]))
        case "swap":
            for _ in range(edit_count):
                first, second = rng.randrange(len(words)), rng.randrange(len(words))
                words[first], words[second] = words[second], words[first]
        case "delete":
            words = [word for word in words if rng.random() >= _EDITED_FRACTION] or words
    return clean_post_text(" ".join(words))
