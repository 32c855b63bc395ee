"""Each class's top TF-IDF words, and the correlation between classes."""

from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from app.study.corpus import Example

_TOP_WORD_COUNT = 10
_MIN_POSTS_PER_WORD = 2  # A word that occurs in only one post could identify that post.


@dataclass(frozen=True)
class ClassWords:
    top_words: dict[str, list[str]]
    correlation: dict[str, list[float]]  # Pearson's, between the classes' mean TF-IDF vectors.


def analyze_class_words(examples_by_label: dict[str, list[Example]]) -> ClassWords | None:
    """Return None if the examples share only stop words."""
    vectorizer = TfidfVectorizer(max_features=5000, stop_words="english", min_df=_MIN_POSTS_PER_WORD)
    examples = [example for group in examples_by_label.values() for example in group]
    try:
        features = vectorizer.fit_transform(example.text for example in examples)
    except ValueError:
        return None
    labels = np.array([example.label for example in examples])
    means = np.vstack([np.asarray(features[labels == label].mean(axis=0)) for label in examples_by_label])
    words = vectorizer.get_feature_names_out()
    top_words = {
        label: [words[index] for index in np.argsort(-mean, kind="stable")[:_TOP_WORD_COUNT] if mean[index]]
        for label, mean in zip(examples_by_label, means, strict=True)
    }
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = np.nan_to_num(np.corrcoef(means))
    return ClassWords(top_words, dict(zip(examples_by_label, correlation.tolist(), strict=True)))
