"""Reproducible samples of a file of posts, so that both sides of a comparison read the same ones."""

import json
import math
import random
from pathlib import Path

import click

from app.parsers import IncomingPost, ParseOptions, parse_posts

# The minimum and maximum word count of each kind of post.
WORD_COUNT_RANGES = {"all": (0, math.inf), "short": (5, 30), "long": (300, math.inf)}

posts_argument = click.argument(
    "posts_path", metavar="POSTS", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
kinds_option = click.option(
    "--kind", "kinds", type=click.Choice(list(WORD_COUNT_RANGES)), multiple=True, default=list(WORD_COUNT_RANGES)
)


def sample_texts(posts_path: Path, kind: str, count: int | None = None, *, exclude_harmless: bool = False) -> list[str]:
    """The shuffle is seeded, so a small sample is a prefix of a larger one. A harmless post has the label `none`."""
    with posts_path.open("rb") as file:
        posts = [row for row in parse_posts(file, posts_path.name, ParseOptions()) if isinstance(row, IncomingPost)]
    random.Random(0).shuffle(posts)
    min_word_count, max_word_count = WORD_COUNT_RANGES[kind]
    texts = [
        post.text
        for post in posts
        if min_word_count <= len(post.text.split()) <= max_word_count
        and not (exclude_harmless and post.label == "none")
    ]
    if not texts:
        raise click.ClickException(f"{posts_path} has no posts of the kind {kind!r}.")
    return texts[:count]


def select_length_quantiles(texts: list[str], count: int) -> list[str]:
    """Sort `texts` by length into `count` equal groups, and return the median of each."""
    sorted_texts = sorted(texts, key=len)
    return [sorted_texts[int((index + 0.5) * len(texts) / count)] for index in range(count)]


def write_posts(path: Path, texts: list[str]) -> Path:
    path.write_text("".join(json.dumps({"id": str(index), "text": text}) + "\n" for index, text in enumerate(texts)))
    return path
