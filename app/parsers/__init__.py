"""Parse an uploaded file into posts. This package uses neither the database nor the web layer."""

from app.parsers.cli_options import add_parse_options
from app.parsers.dates import parse_timestamp
from app.parsers.limits import (
    MAX_FILE_BYTES,
    MAX_NAME_CHARACTERS,
    MAX_POST_CHARACTERS,
    MAX_SOURCE_CHARACTERS,
    MAX_URL_CHARACTERS,
)
from app.parsers.markup import convert_html_to_text
from app.parsers.options import COLUMN_TITLES, AmbiguousInputError, ParseOptions, QuestionOption
from app.parsers.parser import FilePreview, parse_posts, preview_file
from app.parsers.platforms.mastodon import parse_mastodon_status
from app.parsers.post import IncomingPost, RejectedRow

__all__ = [
    "COLUMN_TITLES",
    "MAX_FILE_BYTES",
    "MAX_NAME_CHARACTERS",
    "MAX_POST_CHARACTERS",
    "MAX_SOURCE_CHARACTERS",
    "MAX_URL_CHARACTERS",
    "AmbiguousInputError",
    "FilePreview",
    "IncomingPost",
    "ParseOptions",
    "QuestionOption",
    "RejectedRow",
    "add_parse_options",
    "convert_html_to_text",
    "parse_mastodon_status",
    "parse_posts",
    "parse_timestamp",
    "preview_file",
]
