"""`screener score`."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import orjson

from app.classifier.model import Classifier
from app.classifier.parallel import map_parallel
from app.core.errors import AppError
from app.explainer.highlights import compute_highlights
from app.parsers import IncomingPost, ParseOptions, RejectedRow, add_parse_options, parse_posts
from app.screenings.installed_model import load_installed_model
from app.screenings.post_json import serialize_post
from app.screenings.scoring import PostScore, score_post

ScoredRow = tuple[IncomingPost, PostScore] | RejectedRow | AppError

print_notice = partial(click.echo, err=True)


@click.command("score")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--explain", is_flag=True, help="Add the highlights behind each flag.")
@click.option("--untuned", is_flag=True, help="Ignore this installation's tuned thresholds and heads.")
@add_parse_options
def score_file(file: Path, explain: bool, untuned: bool, parse_options: ParseOptions) -> None:
    """Screen the posts in FILE, and store nothing. Prints one JSON post per line, in input order."""
    model = load_installed_model(print_notice, is_untuned=untuned)
    with file.open("rb") as content:
        rows = _yield_parse_error(parse_posts(content, file.name, parse_options))
        for row in map_parallel(partial(_score_row, model), rows):
            if isinstance(row, AppError):
                raise row
            sys.stdout.buffer.write(orjson.dumps(_serialize_row(row, model, explain, file.name)) + b"\n")


def _yield_parse_error(rows: Iterator[IncomingPost | RejectedRow]) -> Iterator[IncomingPost | RejectedRow | AppError]:
    """Scoring reads ahead, so raising at once would discard the rows that precede the error."""
    try:
        yield from rows
    except AppError as error:
        yield error


def _score_row(model: Classifier, row: IncomingPost | RejectedRow | AppError) -> ScoredRow:
    return (row, score_post(model, row.text, row.report_reason)) if isinstance(row, IncomingPost) else row


def _serialize_row(
    row: tuple[IncomingPost, PostScore] | RejectedRow, model: Classifier, explain: bool, file_name: str
) -> Mapping[str, object]:
    if isinstance(row, RejectedRow):
        return {"id": row.id, "error": f"Line {row.line}: {row.reason}"}
    post, (verdict, is_from_report) = row
    if post.warning:
        print_notice(f"Line {post.line}: {post.warning}")
    highlights = None
    if explain:
        highlights = compute_highlights(model, post.text, verdict.flag) if verdict.flag and not is_from_report else []
    return serialize_post(post if post.source else replace(post, source=file_name), verdict, highlights=highlights)
