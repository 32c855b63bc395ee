"""Reads the study's labelled posts, from any table or from the paper's three Kaggle files as they are published."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from app.classifier.labels import LABELS
from app.classifier.normalization import strip_markup
from app.parsers import ParseOptions, preview_file
from app.training.labelled_files import read_labelled_rows

# A key is a file's text and label columns. None drops a class that the paper excludes.
# The third file, Suicide_Detection.csv, is an ordinary table.
_KAGGLE_RELABELS: dict[tuple[str, str], dict[str, str | None]] = {
    ("statement", "status"): {"Normal": None, "Depression": None, "Suicidal": None},
    ("tweet_text", "cyberbullying_type"): {
        **{kind: f"{kind}_bullying" for kind in ("age", "ethnicity", "gender", "religion")},
        "not_cyberbullying": None,
        "other_cyberbullying": None,
    },
}
_NON_ALPHANUMERIC = re.compile(r"[^\w\s]|_")


@dataclass(frozen=True, slots=True)
class Example:
    text: str  # The result of `clean_post_text`.
    label: str
    original_text: str = ""  # Empty for an example that EDA generated.


def clean_post_text(text: str) -> str:
    """Return `text` in lower case, without links, handles or punctuation."""
    return " ".join(_NON_ALPHANUMERIC.sub(" ", strip_markup(text).replace("'", "")).split())


def read_examples(paths: Iterable[Path], parse_options: ParseOptions, warn: Callable[[str], None]) -> list[Example]:
    examples = []
    for path in paths:
        file_options, relabel = _detect_kaggle_file(path, parse_options)
        rows = read_labelled_rows(path, file_options, warn, relabel)
        if skipped := Counter(row.label for row in rows if row.label not in LABELS):
            warn(f"{path.name}: left out {skipped.total():,} rows outside the ten classes ({', '.join(skipped)}).")
        examples += [Example(clean_post_text(row.text), row.label, row.text) for row in rows if row.label in LABELS]
    return examples


def _detect_kaggle_file(path: Path, parse_options: ParseOptions) -> tuple[ParseOptions, dict[str, str | None]]:
    """Return the parse options and the label mapping for `path`."""
    with path.open("rb") as file:
        columns = set(preview_file(file, path.name, parse_options).columns)
    for (text_column, label_column), relabel in _KAGGLE_RELABELS.items():
        if {text_column, label_column} <= columns and parse_options.label_column in (None, label_column):
            return replace(parse_options, label_column=label_column), relabel
    return parse_options, {}
