"""The command-line options of every command that parses a file of posts."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any, get_args

import click

from app.core.errors import AppError
from app.parsers.options import COLUMN_TITLES, AmbiguousInputError, Format, ParseOptions

_CLICK_OPTIONS = [
    click.option("--format", type=click.Choice(get_args(Format)), help="Read the file in this format."),
    *(
        click.option(f"--{name.replace('_', '-')}-column", metavar="NAME", help=f"{title}: its column, or '' for none.")
        for name, title in COLUMN_TITLES.items()
    ),
    click.option(
        "--extra-text-columns",
        metavar="NAMES",
        help="Further columns to screen after the text, separated by commas, or '' for none.",
    ),
    click.option("--header-line", type=click.IntRange(0), metavar="N", help="The line of the header, or 0 for none."),
    click.option("--day-first/--month-first", default=None, help="How to read a date such as 03/04/2026."),
    click.option("--encoding", metavar="NAME", help="The file's encoding, such as cp1252."),
    click.option("--source", metavar="NAME", help="Where the posts come from, for rows that do not say."),
]


def add_parse_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to `command`, which receives them in the keyword argument `parse_options`."""

    @wraps(command)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        parse_options = ParseOptions(**{field.name: kwargs.pop(field.name) for field in fields(ParseOptions)})
        try:
            return command(*args, parse_options=parse_options, **kwargs)
        except AmbiguousInputError as error:
            if samples := error.format_column_samples():
                raise AppError(f"{error} {samples}") from None
            raise

    for option in reversed(_CLICK_OPTIONS):
        option(wrapper)
    return wrapper
