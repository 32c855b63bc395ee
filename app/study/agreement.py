"""Cohen's kappa between the label columns of one table."""

from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from sklearn.metrics import cohen_kappa_score

from app.core.errors import AppError
from app.parsers import IncomingPost, ParseOptions, parse_posts, preview_file
from app.training.targets import parse_label

_PREVIEW_ROW_COUNT = 200


@dataclass(frozen=True)
class Agreement:
    columns: tuple[str, str]
    post_count: int  # The posts that have a label in both columns.
    same_label_fraction: float
    kappa: float | None  # None if both columns hold only one label, the same in each.


def compute_agreements(path: Path, parse_options: ParseOptions) -> list[Agreement]:
    """Compare each pair of columns whose values are mostly labels. Empty cells are skipped."""
    with path.open("rb") as file:
        columns = preview_file(file, path.name, parse_options).columns
    options_by_column = {column: replace(parse_options, label_column=column) for column in columns}
    labels_by_column = {
        column: _read_labels(path, options)
        for column, options in options_by_column.items()
        if _is_label_column(path, options)
    }
    agreements = []
    for first, second in combinations(labels_by_column, 2):
        pairs = [pair for pair in zip(labels_by_column[first], labels_by_column[second], strict=True) if all(pair)]
        if pairs:
            same_label_fraction = sum(left == right for left, right in pairs) / len(pairs)
            has_several_labels = len({label for pair in pairs for label in pair}) > 1
            kappa = float(cohen_kappa_score(*zip(*pairs, strict=True))) if has_several_labels else None
            agreements.append(Agreement((first, second), len(pairs), same_label_fraction, kappa))
    if not agreements:
        raise AppError(f"{path.name} needs two or more columns that label the same posts.")
    return agreements


def _is_label_column(path: Path, parse_options: ParseOptions) -> bool:
    with path.open("rb") as file:
        rows = preview_file(file, path.name, parse_options, _PREVIEW_ROW_COUNT).rows
    values = [row.label for row in rows if isinstance(row, IncomingPost) and row.label]
    return 2 * sum(parse_label(value) is not None for value in values) >= len(values)


def _read_labels(path: Path, parse_options: ParseOptions) -> list[str | None]:
    with path.open("rb") as file:
        posts = [row for row in parse_posts(file, path.name, parse_options) if isinstance(row, IncomingPost)]
    for post in posts:
        if post.label and not parse_label(post.label):
            location = f"{path.name}, line {post.line}, column {parse_options.label_column}"
            raise AppError(f"{location}: {post.label[:40]!r} is not a label.")
    return [parse_label(post.label or "") for post in posts]
