"""Reads a team's own labelled tables, in any format that can be uploaded."""

from collections.abc import Callable, Mapping
from pathlib import Path

from app.core.errors import AppError
from app.parsers import ParseOptions, RejectedRow, parse_posts
from app.training.datasets import Row
from app.training.targets import TARGETS, parse_label


def read_labelled_rows(
    path: Path, parse_options: ParseOptions, warn: Callable[[str], None], relabel: Mapping[str, str | None] = {}
) -> list[Row]:
    """Skip, with a warning, each row that is unreadable or has no label. Raise AppError for an unknown label.

    `relabel` translates the file's own labels. A label that it maps to None is dropped.
    """
    rows, skipped_rows = [], []
    with path.open("rb") as file:
        for post in parse_posts(file, path.name, parse_options):
            if isinstance(post, RejectedRow):
                skipped_rows.append(f"line {post.line}: {post.reason}")
            elif not post.label:
                skipped_rows.append(f"line {post.line}: It has no label.")
            elif (raw_label := relabel.get(post.label, post.label)) is None:
                continue
            elif label := parse_label(raw_label):
                rows.append(Row(post.text, label, post.source or path.name))
            else:
                raise AppError(
                    f"{path.name}, line {post.line}: {post.label[:40]!r} is not one of the labels {', '.join(TARGETS)}."
                )
    if not rows:
        raise AppError(f"{path.name} has no labelled rows. It needs the columns `text` and `label`.")
    if skipped_rows:
        warn(f"{path.name}: left out {len(skipped_rows):,} of its rows. The first is {skipped_rows[0]}")
    return rows
