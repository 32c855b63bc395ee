"""Reads a recipe's files, and splits each dataset into training rows and validation rows."""

import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from app.classifier.labels import SIGNALS
from app.core.errors import AppError
from app.training.recipe import DatasetConfig, Recipe
from app.training.targets import TARGETS, parse_label

# Placeholders that public collections put in their texts. They would reveal a row's source to the model.
_PLACEHOLDER = re.compile(
    r"<(?:user|number|url|percent|money|time|date|censored)>|\[(?:URL|USER|RELIGION)\]"
    r"|RT\b(?<!\wRT)|Filler\b|filler\b"  # Each branch starts with a literal, which makes the search much faster.
)
_DISPUTED_PREFIX_LENGTH = 80
_STRING_FIELDS = ("text", "label", "source", "parent")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open}


class Row(NamedTuple):
    text: str
    label: str
    source: str
    parent_text: str = ""
    unknown_signals: tuple[str, ...] = ()


@dataclass(frozen=True)
class Datasets:
    """Rows by dataset name."""

    train: dict[str, list[Row]]
    validation: dict[str, list[Row]]
    directories: Sequence[Path] = ()  # Where the recipe's relative paths are looked up.


def load_datasets(recipe: Recipe, directories: Sequence[Path]) -> Datasets:
    """Read the files that `recipe` names from any of `directories`."""
    read_cached_rows = cache(_read_rows)
    disputed_signals = {
        record["text"]: tuple(record["heads"])
        for path in _find_files(recipe.disputed_files, directories)
        for record in _iter_records(path, ("text", "heads"))
    }

    def list_rows(config: DatasetConfig) -> list[Row]:
        return [row for path in _find_files(config.files, directories) for row in read_cached_rows(path)]

    return replace(split_datasets(recipe, list_rows, disputed_signals), directories=directories)


def split_datasets(
    recipe: Recipe,
    list_rows: Callable[[DatasetConfig], list[Row]],
    disputed_signals: Mapping[str, tuple[str, ...]] = {},
) -> Datasets:
    """Filter and split each dataset. A row's split depends only on its text and source, so datasets can overlap."""
    datasets = Datasets({}, {})
    is_validation_source = _compile_patterns(recipe.validation_sources)
    for name, config in (recipe.datasets | recipe.calibration.datasets).items():
        train_rows: list[Row] = []
        validation_rows: list[Row] = []
        matches_label, matches_source = _compile_patterns(config.labels), _compile_patterns(config.sources)
        for row in list_rows(config):
            if not (matches_label(row.label) and matches_source(row.source) and len(row.text) >= config.min_length):
                continue
            label = config.relabel.get(row.label) or parse_label(row.label)
            if label is None:
                raise AppError(f"The dataset {name} has the label {row.label[:40]!r}, not one of {', '.join(TARGETS)}.")
            disputed = disputed_signals.get(row.text[:_DISPUTED_PREFIX_LENGTH], ()) if config.mask_disputed else ()
            text = _PLACEHOLDER.sub("", row.text).replace("[NAME]", "Alex")
            is_sampled = zlib.crc32(row.text.encode()) % 1000 < 1000 * config.validation_fraction
            (validation_rows if is_sampled or is_validation_source(row.source) else train_rows).append(
                Row(text, label, row.source, row.parent_text, (*config.unknown_signals, *disputed))
            )
        datasets.validation[name] = validation_rows
        if name in recipe.datasets:
            if not train_rows:
                raise AppError(f"The dataset {name} has no training rows.")
            datasets.train[name] = train_rows
    return datasets


def list_supervised_signals(datasets: Datasets) -> list[str]:
    """Return the signals for which the training rows have both positive and negative examples."""
    keys = {(row.label, row.unknown_signals) for rows in datasets.train.values() for row in rows}
    targets = [
        {signal: target for signal, target in TARGETS[label].signals.items() if signal not in unknown_signals}
        for label, unknown_signals in keys
    ]
    return [signal for signal in SIGNALS if len({target[signal] > 0.5 for target in targets if signal in target}) == 2]


def _compile_patterns(patterns: list[str]) -> Callable[[str], bool]:
    regexes = [re.compile(translate(pattern)) for pattern in patterns]
    return cache(lambda name: any(regex.match(name) for regex in regexes))


def _find_files(patterns: list[str], directories: Sequence[Path]) -> Iterator[Path]:
    for pattern in patterns:
        is_relative = not Path(pattern).is_absolute()
        paths = sorted({path for directory in directories if is_relative for path in directory.glob(pattern)})
        if not paths:
            raise AppError(f"No file matches {pattern} in {' or '.join(map(str, directories))}. Is --data right?")
        yield from paths


def _read_rows(path: Path) -> list[Row]:
    return [
        Row(record["text"], record["label"], record.get("source") or path.name, record.get("parent") or "")
        for record in _iter_records(path, ("text", "label"))
    ]


def _iter_records(path: Path, required_fields: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """Yield the records of a UTF-8 CSV, TSV or JSON Lines file, which may be compressed with gzip or xz.

    The upload parsers are not used: they clean and skip rows, so improving them would change a recipe's model.
    """
    try:
        with _OPENERS.get(path.suffix, open)(path, "rt", encoding="utf-8-sig", newline="") as file:
            records: Iterator[Any]
            if ".tsv" in path.suffixes:
                records = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            elif ".csv" in path.suffixes:
                records = csv.DictReader(file)
            else:
                records = (orjson.loads(line) for line in file if line.strip())
            for number, record in enumerate(records, 1):
                if not isinstance(record, dict) or any(record.get(field) is None for field in required_fields):
                    raise AppError(f"Record {number} of {path} lacks {' or '.join(required_fields)}.")
                if any(not isinstance(record.get(field) or "", str) for field in _STRING_FIELDS):
                    raise AppError(f"In record {number} of {path}, one of {', '.join(_STRING_FIELDS)} is not a string.")
                yield record
    except (OSError, EOFError, ValueError, csv.Error, lzma.LZMAError) as error:
        raise AppError(f"Cannot read {path} as UTF-8 CSV, TSV or JSON Lines: {error}") from None
