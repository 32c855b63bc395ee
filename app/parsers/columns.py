"""Map the named columns of a table or of generic JSON to post fields."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from app.core.errors import AppError
from app.core.text import clean_text
from app.parsers.column_names import FIELD_NAMES, KNOWN_NAMES, MAX_COLUMN_NAME_LENGTH, TEXT_NAMES, normalize_name
from app.parsers.dates import DateColumnParser
from app.parsers.fields import (
    DELETED,
    DELETION_MARKERS,
    NO_TEXT,
    NULL_MARKERS,
    InvalidRecordError,
    build_post,
    join_paragraphs,
)
from app.parsers.json_records import OUTER_PREFIX
from app.parsers.options import COLUMN_TITLES, MAX_LISTED_OPTIONS, AmbiguousInputError, ParseOptions, QuestionOption
from app.parsers.platforms.base import TableFormat
from app.parsers.post import IncomingPost, JsonObject, Record
from app.parsers.prose import find_prose, is_metadata_name, iter_strings, join_fragments

_METADATA_FIELDS = [name for name in COLUMN_TITLES if name not in ("text", "title")]
# These take the first matching column only, so that a row without an id does not borrow its parent's.
_SINGLE_COLUMN_FIELDS = ("id", "thread", "parent_id")
_NON_TEXT_VALUE = re.compile(r"[\d\s.,+-]*|true|false", re.IGNORECASE)
_ROW_ID = re.compile(r"\d+|[\da-f-]{32,36}", re.IGNORECASE)
_FILE_REFERENCE = re.compile(r"\w(?:://|\.\w{2,4}\b)")
_NO_PARENT = ("0", 0, "root")
_MAX_QUESTION_OPTIONS = 100
_MAX_SAMPLE_LENGTH = 60
_MAX_THREAD_TITLES = 100_000
_MAX_REPORTED_COLUMNS = 100


class ColumnNotFoundError(AppError):
    pass


class TextColumnUnknownError(AmbiguousInputError):
    pass


class _Layout(NamedTuple):
    """The mapping for one set of keys. The objects in a JSON file need not all have the same keys."""

    text_columns: list[str]
    title_column: str | None
    field_columns: dict[str, list[str]]  # in order of preference
    time_column: str | None  # the time of day beside a `date` column
    unmapped_columns: list[str]


class ColumnMapper:
    """`column_names` and `sample` come from the first rows. `iter_all_rows` rereads the file if dates require it."""

    def __init__(
        self,
        column_names: list[str],
        sample: list[JsonObject],
        options: ParseOptions,
        iter_all_rows: Callable[[], Iterable[JsonObject]],
        table_format: TableFormat | None,
    ) -> None:
        self._column_names = column_names
        self._format = table_format
        self._field_names = FIELD_NAMES | _classify_unique_id(sample) | dict(table_format.names if table_format else {})
        self._selected = {
            field_name: self._find_column(name)
            for field_name in COLUMN_TITLES
            if (name := options.get_column(field_name)) is not None
        }
        self._extra_columns = self._find_extra_columns(options.extra_text_columns or "", iter_all_rows)
        self._reports_prose = options.extra_text_columns != "" and (table_format is None or table_format.is_open_ended)
        self._text_columns = self._selected.get("text") or self._detect_text_columns(sample)
        self._non_text_columns = set(column_names).difference(self._text_columns)
        self._get_layout = lru_cache(maxsize=256)(self._build_layout)
        self._thread_titles = self._detect_thread_titles(sample)
        self._reported_columns: set[str] = set()
        self.unread_question = self._check_unread_prose(sample)
        self._dates = DateColumnParser(
            options.day_first, list(map(self._get_date, sample)), lambda: map(self._get_date, iter_all_rows())
        )

    def resolve_options(self, options: ParseOptions) -> ParseOptions:
        """Return `options` with the detected columns and date order filled in."""
        layout = self._get_layout(tuple(self._column_names))
        title_column = layout.title_column if self._thread_titles is None else None
        columns = dict.fromkeys(COLUMN_TITLES, "") | {"text": self._text_columns[0], "title": title_column or ""}
        columns |= {field_name: names[0] for field_name, names in layout.field_columns.items()}
        changes: dict[str, Any] = {f"{field_name}_column": name for field_name, name in columns.items()}
        return replace(options, day_first=self._dates.day_first, **changes)

    def parse_record(self, record: Record) -> IncomingPost:
        """Call once for each record, in file order: titles and warnings depend on the earlier records."""
        row = record.values
        layout = self._get_layout(tuple(row))
        fields = self._get_fields(row, layout)
        text, is_deleted = self._get_text(row, layout)
        if self._thread_titles is not None and len(self._thread_titles) < _MAX_THREAD_TITLES:
            self._thread_titles.add(hash(_get_title(row, layout)))

        warning = None
        if layout.unmapped_columns and self._reports_prose:
            text, warning = self._handle_unread_prose(row, layout, text, is_deleted)
        if self._format:
            text = self._format.adjust_row(text, fields, row)
        if not text and (is_deleted or (self._format and self._format.source)):
            raise InvalidRecordError(DELETED if is_deleted else NO_TEXT, fields.get("id"))
        post = build_post(text, fields, self._dates.parse)
        if warning:
            post.warn(warning)
        return post

    def _get_text(self, row: JsonObject, layout: _Layout) -> tuple[Any, bool]:
        """Return the text with its title and extra columns, and whether the text column holds a deletion marker."""
        texts = [_flatten_text(value) for name in layout.text_columns if (value := row[name]) is not None]
        text = texts[0] if texts else None
        if len(texts) > 1:  # A row after the sample can fill two text columns. Both are screened.
            text = join_paragraphs(*texts) or text
        is_deleted = isinstance(text, str) and text in DELETION_MARKERS
        if is_deleted:
            text = None
        if not (layout.title_column or self._extra_columns):
            return text, is_deleted

        body = str(text) if type(text) is int else text
        title = _get_title(row, layout)
        if title and not _is_blank(body):
            is_thread_title = self._thread_titles is not None and hash(title) in self._thread_titles
            if is_thread_title or str(body).startswith(f"{title}\n"):
                title = None
        extras = [string for name in self._extra_columns for string in iter_strings(row.get(name))]
        return (join_paragraphs(title, body, *extras) or text if title or extras else text), is_deleted

    def _get_fields(self, row: JsonObject, layout: _Layout) -> JsonObject:
        fields = {}
        for field_name, names in layout.field_columns.items():
            for name in names:
                value = row[name]
                if value is None or (type(value) is str and value in NULL_MARKERS and field_name != "label"):
                    continue
                fields[field_name] = _count_attachments(name, value) if field_name == "attachment_count" else value
                break
        day = fields.get("created_at")
        if layout.time_column and row[layout.time_column] and isinstance(day, str) and ":" not in day:
            fields["created_at"] = f"{day} {row[layout.time_column]}"
        if fields.get("parent_id") in _NO_PARENT and layout.field_columns["parent_id"] != ["parent_id"]:
            del fields["parent_id"]
        return fields

    def _get_date(self, row: JsonObject) -> object:
        return self._get_fields(row, self._get_layout(tuple(row))).get("created_at")

    def _build_layout(self, keys: tuple[str, ...]) -> _Layout:
        text_columns = [key for key in self._text_columns if key in keys]
        if not self._selected.get("text"):
            new_keys = [key for key in keys if key not in self._non_text_columns and key not in text_columns]
            text_columns += [key for key in new_keys if normalize_name(key) in FIELD_NAMES["text"]]
            text_columns = text_columns or [key for key in keys if _is_nested_text_name(key)][:1]

        # In {"post": {"id": …, "text": …}}, the siblings of the text hold the post's fields.
        prefix = (text_columns or self._text_columns)[0].rpartition(".")[0] + "."
        other_keys = [key for key in reversed(keys) if key not in text_columns and key not in self._extra_columns]
        keys_by_name = {normalize_name(key): key for key in other_keys}
        keys_by_name |= {normalize_name(key[len(prefix) :]): key for key in other_keys if key.startswith(prefix)}

        def find_columns(field_name: str, names: Iterable[str]) -> list[str]:
            detected = [keys_by_name[name] for name in names if name in keys_by_name]
            return [key for key in self._selected.get(field_name, detected) if key in keys]

        field_columns = {}
        for field_name in _METADATA_FIELDS:
            if columns := find_columns(field_name, self._field_names[field_name]):
                field_columns[field_name] = columns[:1] if field_name in _SINGLE_COLUMN_FIELDS else columns
        # "Review Title" belongs to "Review Text".
        paired_titles = [re.sub("(text|body|content)?$", "title", normalize_name(key), count=1) for key in text_columns]
        title_column = next(iter(find_columns("title", [*paired_titles, *self._field_names["title"]])), None)
        has_date_column = "date" in keys_by_name and field_columns.get("created_at", [])[:1] == [keys_by_name["date"]]

        mapped = {key for columns in field_columns.values() for key in columns}
        ignored_names = self._field_names["title"] if self._selected.get("title") == [] else ()
        unmapped_columns = [
            key
            for key in reversed(other_keys)
            if key not in mapped and not is_metadata_name(key) and normalize_name(key) not in ignored_names
        ]
        time_column = keys_by_name.get("time") if has_date_column else None
        return _Layout(text_columns, title_column, field_columns, time_column, unmapped_columns)

    def _find_column(self, requested_name: str) -> list[str]:
        if not requested_name:
            return []
        names = self._column_names
        matches = [name for name in names if name == requested_name]
        matches = matches or [name for name in names if normalize_name(name) == normalize_name(requested_name)]
        if not matches and requested_name.isdecimal() and len(requested_name) < 6:
            matches = names[int(requested_name) - 1 : int(requested_name)]
        if not matches:
            raise ColumnNotFoundError(f"There is no column {requested_name!r}. The columns are {_quote_names(names)}.")
        return matches[:1]

    def _find_extra_columns(self, requested_names: str, iter_all_rows: Callable[[], Iterable[JsonObject]]) -> list[str]:
        if requested_names in self._column_names:  # A name can contain a comma.
            return [requested_names]
        columns = []
        for name in map(str.strip, requested_names.split(",")):
            try:
                columns += self._find_column(name)
            except ColumnNotFoundError:
                if not any(name in row for row in iter_all_rows()):  # A JSON key can first appear after the sample.
                    raise
                columns.append(name)
        return columns

    def _detect_text_columns(self, sample: list[JsonObject]) -> list[str]:
        names = self._column_names
        if names == ["1"]:
            return names
        if self._format and "text" in self._format.names:
            columns = [name for usual in self._format.names["text"] for name in names if normalize_name(name) == usual]
            if columns:
                return columns[:1]
        tiers = [
            [name for name in names if normalize_name(name) in FIELD_NAMES["text"]],
            [name for name in names if normalize_name(name) in FIELD_NAMES["weak_text"]],
            [name for name in names if _is_nested_text_name(name)],
        ]
        filled_tiers = ([name for name in tier if any(_has_words(row.get(name)) for row in sample)] for tier in tiers)
        columns = next(filter(None, filled_tiers), [])
        if not columns:
            # A text column without words is correct only if no unknown column holds sentences.
            columns = [name for name in tiers[0] if normalize_name(name) == "text"] or tiers[0][:1]
            unknown_values = (
                value for row in sample for name, value in row.items() if normalize_name(name) not in KNOWN_NAMES
            )
            if not columns or any(isinstance(value, str) and find_prose(value) for value in unknown_values):
                prompt = "Which column holds the posts' text?"
                raise TextColumnUnknownError("text_column", prompt, _build_options(names, sample))
        if full_text_columns := [name for name in columns if normalize_name(name) == "fulltext"]:
            return full_text_columns
        if any(len({join_fragments(row[name]) for name in columns if _has_words(row.get(name))}) > 1 for row in sample):
            prompt = "More than one column could hold the posts' text. Which does?"
            raise AmbiguousInputError("text_column", prompt, _build_options(columns, sample))
        return columns

    def _detect_thread_titles(self, sample: list[JsonObject]) -> set[int] | None:
        """Return the hashes of the titles that repeat as a thread's does, or None if each row has its own title."""
        if "title" in self._selected or (self._format and self._format.has_own_titles):
            return None
        counts = Counter(filter(None, (_get_title(row, self._get_layout(tuple(row))) for row in sample)))
        if len(counts) >= 0.9 * counts.total():
            return None
        return {hash(title) for title, count in counts.items() if count > 1}

    def _find_unread_prose(self, row: JsonObject, columns: list[str], text: object) -> dict[str, str]:
        screened_text = text if isinstance(text, str) else ""
        return {name: prose for name in columns if row[name] and (prose := find_prose(row[name], screened_text))}

    def _check_unread_prose(self, sample: list[JsonObject]) -> AmbiguousInputError | None:
        """Return the question about unread prose in `sample`. Raise it if a post would be empty without that prose."""
        if not self._reports_prose or self._extra_columns:
            return None
        examples: JsonObject = {}
        has_empty_post = False
        for row in sample:
            layout = self._get_layout(tuple(row))
            text, is_deleted = self._get_text(row, layout)
            unread = self._find_unread_prose(row, layout.unmapped_columns, text)
            examples = unread | examples
            has_empty_post |= _is_blank(text) and not is_deleted and any(map(_is_row_column, unread))
        columns = [name for name in self._column_names if name in examples]
        if not columns:
            return None
        options = [QuestionOption(",".join(columns), "Screen all of these with each post")] if len(columns) > 1 else []
        options += [
            QuestionOption(name, f"Screen {_quote_names([name])} with each post: {_quote_sample(examples[name])}")
            for name in columns[:_MAX_QUESTION_OPTIONS]
        ]
        options.append(QuestionOption("", "Leave this text out"))
        consequence = ", and some posts would be empty without it" if has_empty_post else ""
        prompt = f"No post receives the text in {_quote_names(columns)}{consequence}. Should it be screened too?"
        question = AmbiguousInputError("extra_text_columns", prompt, options)
        if has_empty_post:
            raise question
        return question

    def _handle_unread_prose(
        self, row: JsonObject, layout: _Layout, text: Any, is_deleted: bool
    ) -> tuple[Any, str | None]:
        """Return the text to screen and a warning. Each column is reported once, at its first row with prose."""
        if _is_blank(text) and not is_deleted:
            # The row is past the sample, so it is too late to ask. Screening the prose is safer than clearing the post.
            if unread := self._find_unread_prose(row, list(filter(_is_row_column, layout.unmapped_columns)), text):
                warning = f"The text is empty, so {_quote_names(unread)} was screened instead."
                return join_paragraphs(*unread.values()), warning
        elif len(self._reported_columns) < _MAX_REPORTED_COLUMNS:
            columns = [name for name in layout.unmapped_columns if name not in self._reported_columns]
            if unread := self._find_unread_prose(row, columns, text):
                self._reported_columns.update(unread)
                return text, (
                    f"The text in {_quote_names(unread)} is not screened, in this row or later ones. "
                    "To screen it, name it in --extra-text-columns (API: extra_text_columns)."
                )
        return text, None


def _classify_unique_id(sample: list[JsonObject]) -> dict[str, tuple[str, ...]]:
    """`uniqueId` is the author's handle on TikTok. Elsewhere it is a row id, which is a number or a UUID."""
    values = [str(value) for row in sample[:20] for name, value in row.items() if normalize_name(name) == "uniqueid"]
    if not values or not all(map(_ROW_ID.fullmatch, values)):
        return {}
    author_names = tuple(name for name in FIELD_NAMES["author"] if name != "uniqueid")
    return {"id": (*FIELD_NAMES["id"], "uniqueid"), "author": author_names}


def _count_attachments(column_name: str, value: object) -> object:
    """A column such as `attachments` can list the files instead of counting them."""
    if isinstance(value, list):
        return len(value)
    if normalize_name(column_name).endswith("count") or str(value).isdecimal():
        return value
    return sum(bool(_FILE_REFERENCE.search(item)) for item in re.split(r"[,\s]+", str(value)))


def _flatten_text(value: object) -> object:
    return value if type(value) is str else join_fragments(value) or value


def _get_title(row: JsonObject, layout: _Layout) -> str | None:
    title = join_fragments(row[layout.title_column]) if layout.title_column else None
    return title if title and title.strip() not in NULL_MARKERS else None


def _is_blank(text: object) -> bool:
    return not text or (isinstance(text, str) and text.isspace())


def _is_row_column(name: str) -> bool:
    return not name.startswith(OUTER_PREFIX)


def _is_nested_text_name(name: str) -> bool:
    return "." in name and _is_row_column(name) and normalize_name(name.rpartition(".")[2]) in TEXT_NAMES


def _has_words(value: object) -> bool:
    text = join_fragments(value)
    return text is not None and not _NON_TEXT_VALUE.fullmatch(text)


def _truncate_name(name: str) -> str:
    return clean_text(name[:MAX_COLUMN_NAME_LENGTH])


def _quote_names(names: Iterable[str]) -> str:
    return ", ".join(repr(_truncate_name(name)) for name in list(names)[:MAX_LISTED_OPTIONS])


def _quote_sample(value: object) -> str:
    text = " ".join(str(value).split())
    excerpt = "".join(filter(str.isprintable, text[:_MAX_SAMPLE_LENGTH]))
    return f"“{excerpt}…”" if len(text) > _MAX_SAMPLE_LENGTH else f"“{excerpt}”"


def _build_options(names: list[str], sample: list[JsonObject]) -> list[QuestionOption]:
    options = []
    for name in names[:_MAX_QUESTION_OPTIONS]:
        values = [value for row in sample if isinstance(value := row.get(name), str | int) and str(value).strip()]
        label = f"Column {name}" if name.isdecimal() else _truncate_name(name)
        samples = ", ".join(map(_quote_sample, list(dict.fromkeys(values))[:2]))
        options.append(QuestionOption(_truncate_name(name), f"{label}: {samples}" if samples else label))
    return options
