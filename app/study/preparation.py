"""Splits the examples and then balances them, so that nothing in the training data derives from a test post."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random

from app.classifier.labels import LABELS
from app.core.errors import AppError
from app.study.augmentation import apply_eda
from app.study.corpus import Example
from app.study.paper import FOLD_COUNT, TEST_FRACTION, TEST_SIZE
from app.study.wordnet import Synonyms


@dataclass(frozen=True)
class StudyData:
    distinct_examples: list[Example]
    train: dict[str, list[Example]]  # By balancing.
    test: list[Example]
    has_synonyms: bool

    def count_classes(self) -> dict[str, Counter[str]]:
        """Return the class counts after each step: the columns of the paper's Table 1."""
        examples_by_step = {
            "Distinct posts": self.distinct_examples,
            "Training pool": self.train["none"],
            "After downsampling": self.train["downsampled"],
            "After EDA": self.train["full"],
            "Test set": self.test,
        }
        return {step: _count_labels(examples) for step, examples in examples_by_step.items()}


def prepare_data(
    examples: list[Example], test_examples: list[Example] | None, class_size: int, synonyms: Synonyms, seed: int
) -> StudyData:
    """Without `test_examples`, hold out a fifth of each class, and sample the test set from that."""
    rng = Random(seed)
    pool = _deduplicate_examples(examples)
    if test_examples is None:
        held_out = sample_stratified(pool, round(TEST_FRACTION * len(pool)), rng)
        test_set = sample_stratified(held_out, TEST_SIZE, rng)
    else:
        held_out = test_set = _deduplicate_examples(test_examples)
    held_out_texts = {example.text for example in test_examples or held_out}
    pool = [example for example in pool if example.text not in held_out_texts]
    _check_class_sizes(pool, test_set)
    downsampled = sample_by_class(pool, dict.fromkeys(LABELS, class_size), rng)
    generated = _deduplicate_examples(_generate_examples(downsampled, class_size, synonyms, rng))
    existing_texts = held_out_texts | {example.text for example in pool}
    balanced = downsampled + [example for example in generated if example.text not in existing_texts]
    train = {"full": balanced, "downsampled": downsampled, "none": pool}
    return StudyData(pool + held_out, train, test_set, bool(synonyms))


def group_by_class(examples: Iterable[Example]) -> dict[str, list[Example]]:
    """Return the examples of each label that has any, in the order of LABELS."""
    groups = defaultdict(list)
    for example in examples:
        groups[example.label].append(example)
    return {label: groups[label] for label in LABELS if label in groups}


def sample_by_class(examples: list[Example], max_counts: Mapping[str, int], rng: Random) -> list[Example]:
    """Return at most `max_counts[label]` random examples of each label."""
    return [
        example
        for label, group in group_by_class(examples).items()
        for example in rng.sample(group, min(max_counts[label], len(group)))
    ]


def sample_stratified(examples: list[Example], size: int, rng: Random) -> list[Example]:
    """Return about `size` random examples, with the class frequencies of `examples`."""
    max_counts = {label: round(size * count / len(examples)) for label, count in _count_labels(examples).items()}
    return sample_by_class(examples, max_counts, rng)


def _count_labels(examples: list[Example]) -> Counter[str]:
    return Counter(example.label for example in examples)


def _deduplicate_examples(examples: list[Example]) -> list[Example]:
    """Return one example for each text, sorted by text. A text that is empty or has two labels is dropped."""
    labels_by_text = defaultdict(set)
    for example in examples:
        labels_by_text[example.text].add(example.label)
    first_by_text = {example.text: example for example in reversed(examples)}
    return [first_by_text[text] for text in sorted(first_by_text) if text and len(labels_by_text[text]) == 1]


def _generate_examples(examples: list[Example], class_size: int, synonyms: Synonyms, rng: Random) -> list[Example]:
    """Return the EDA examples that bring each class up to `class_size`."""
    return [
        Example(apply_eda(example.text, synonyms, rng), label)
        for label, group in group_by_class(examples).items()
        for example in islice(cycle(group), class_size - len(group))
    ]


def _check_class_sizes(pool: list[Example], test_set: list[Example]) -> None:
    counts = _count_labels(pool)
    if len(counts) < 2 or not test_set:
        raise AppError("The study needs posts of at least two classes to train on, and others to test on.")
    if small_classes := sorted(label for label in {*counts, *_count_labels(test_set)} if counts[label] < FOLD_COUNT):
        raise AppError(
            f"Each class needs {FOLD_COUNT} distinct posts outside the test set. Too few: {', '.join(small_classes)}."
        )
