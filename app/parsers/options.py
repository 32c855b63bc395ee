"""The options that control parsing, and the error that asks for one of them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from app.core.errors import AppError

Format = Literal["table", "json", "text"]

# The post fields that can be read from a column. ParseOptions has an attribute `<field>_column` for each.
COLUMN_TITLES = {
    "text": "Text",
    "title": "Title, read before the text",
    "id": "Post id",
    "author": "Author",
    "author_id": "Author id",
    "created_at": "Date",
    "thread": "Thread",
    "parent_id": "Id of the post it answers",
    "url": "Link",
    "source": "Source",
    "reported": "Reported",
    "report_reason": "Reason for the report",
    "attachment_count": "Number of attachments",
    "label": "Label",
}
MAX_LISTED_OPTIONS = 20


@dataclass(frozen=True, slots=True)
class ParseOptions:
    """None means that the value is detected. An empty column name means that no column holds the field.

    `dataclasses.asdict` gives JSON-serializable values, and `ParseOptions(**values)` restores them.
    """

    format: Format | None = None
    text_column: str | None = None
    title_column: str | None = None
    id_column: str | None = None
    author_column: str | None = None
    author_id_column: str | None = None
    created_at_column: str | None = None
    thread_column: str | None = None
    parent_id_column: str | None = None
    url_column: str | None = None
    source_column: str | None = None
    reported_column: str | None = None
    report_reason_column: str | None = None
    attachment_count_column: str | None = None
    label_column: str | None = None
    extra_text_columns: str | None = None  # comma-separated; their text is appended to the post's text
    header_line: int | None = None  # 0: the table has no header
    day_first: bool | None = None
    encoding: str | None = None
    source: str | None = None

    def get_column(self, field_name: str) -> str | None:
        """Return the column selected for `field_name`, a key of COLUMN_TITLES."""
        column_name: str | None = getattr(self, f"{field_name}_column")
        return column_name

    @property
    def has_column_selection(self) -> bool:
        return bool(self.extra_text_columns) or any(self.get_column(name) is not None for name in COLUMN_TITLES)


class QuestionOption(NamedTuple):
    value: str | bool | int
    label: str  # May quote the file, so it is shown to the uploader and never stored or logged.


class AmbiguousInputError(AppError):
    """The file has more than one valid interpretation. Setting the option `field` to one of `options` selects one."""

    code = "question"

    def __init__(self, field: str, prompt: str, options: list[QuestionOption]) -> None:
        if field == "day_first":
            usage = "--day-first or --month-first"
        else:
            values = ", ".join(repr(option.value) for option in options[:MAX_LISTED_OPTIONS])
            usage = f"--{field.replace('_', '-')}: {values}"
        super().__init__(f"{prompt} Answer with {usage}.")
        self.field = field
        self.prompt = prompt
        self.options = options

    def format_column_samples(self) -> str:
        """Return the sample values of a headerless table's numbered columns, or "" for any other question."""
        options = self.options[:MAX_LISTED_OPTIONS] if self.field == "text_column" else []
        return "; ".join(option.label for option in options if str(option.value).isdecimal())
