"""Detect the format of a file or sheet, and set up its parser."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, TextIO

from app.core.errors import AppError, TooLargeError
from app.parsers.archives import ExtractedFile, open_view
from app.parsers.column_names import KNOWN_NAMES, TEXT_NAMES, normalize_name
from app.parsers.columns import ColumnMapper, ColumnNotFoundError
from app.parsers.converter_process import convert_file
from app.parsers.csv_rows import Row, iter_csv_rows
from app.parsers.encoding import detect_encoding, iter_bounded_lines, open_text
from app.parsers.fields import build_post
from app.parsers.headers import HEADER_SEARCH_ROWS, CsvLayout, detect_csv_layout, detect_header
from app.parsers.json_records import RecordFinder, iter_values_at
from app.parsers.json_values import JsonValue, is_json, is_json_lines, iter_document_values, iter_line_values
from app.parsers.limits import MAX_CSV_COLUMNS, MAX_ROW_CHARACTERS, ROW_TOO_LONG
from app.parsers.options import AmbiguousInputError, ParseOptions
from app.parsers.platforms import PLATFORMS, detect_platform, detect_table_format, whatsapp
from app.parsers.platforms.base import Export, Platform, TableFormat
from app.parsers.post import IncomingPost, JsonObject, Record, RejectedRow
from app.parsers.prose import iter_strings, join_fragments
from app.parsers.tables import iter_table_records
from app.parsers.workbooks import RowReader, open_sheets

RecordReader = Callable[[], Iterator[Record | RejectedRow]]

# Used only where the content is ambiguous.
_EXTENSION_FORMATS = {"csv": "table", "tsv": "table", "json": "json", "js": "json", "jsonl": "lines", "ndjson": "lines"}
_WORKBOOK_TITLES = {"xlsx": "Excel workbook", "xls": "Excel workbook", "ods": "OpenDocument spreadsheet"}

_SAMPLE_ROWS = 200
_MAX_SAMPLE_CELL_LENGTH = 2_000
_MAX_SAMPLE_COLUMNS = 2_000


class NoPostsError(AppError):
    """The file or sheet is empty."""


@dataclass(frozen=True, slots=True)
class Document:
    """One file or sheet, ready to be parsed once."""

    title: str
    options: ParseOptions  # with the detected values filled in
    iter_records: RecordReader
    parse_record: Callable[[Record], IncomingPost | None]
    columns: list[str] = field(default_factory=list)
    source: str | None = None
    unread_question: AmbiguousInputError | None = None  # about prose that no post receives


DocumentLoader = Callable[[ParseOptions], Document]


@dataclass
class DocumentFactory:
    """Opens the documents of one upload, whose files can refer to each other."""

    upload_name: str
    files: list[ExtractedFile]
    stack: ExitStack
    _shared_cache: dict[str, Any] = field(default_factory=dict)

    def list_loaders(self, file: ExtractedFile) -> dict[str, DocumentLoader]:
        """Return a loader for `file`, or one for each sheet if it is a workbook, by name."""
        if file.file_type == "text":
            return {file.name: partial(self._load_text_file, file)}
        if file.file_type == "parquet":
            return {file.name: partial(self._load_parquet, file)}
        try:
            sheets = open_sheets(file, self.stack)
        except TooLargeError:
            raise
        except AppError as error:
            return {file.name: partial(self._load_text_file, replace(file, error=str(error)))}
        title = _WORKBOOK_TITLES[file.file_type]
        return {
            f"{file.name}/{name}": partial(_load_sheet, title, iter_rows, len(sheets) == 1)
            for name, iter_rows in sheets.items()
        }

    def _load_text_file(self, file: ExtractedFile, options: ParseOptions) -> Document:
        if file.error:
            raise AppError(file.error)
        encoding = options.encoding or detect_encoding(file.encoding_sample)
        options = replace(options, encoding=encoding)

        def open_file(newline: str | None = None) -> TextIO:
            return open_text(file.open(), encoding, newline)

        try:
            with open_file(newline="") as text:
                head = text.read(MAX_ROW_CHARACTERS)
        except UnicodeError:
            raise AppError(f"The file is not in the encoding {encoding}.") from None
        if len(head) < MAX_ROW_CHARACTERS and not head.strip():
            raise NoPostsError("The file is empty.")

        extension_format = _EXTENSION_FORMATS.get(file.name.rpartition(".")[2].lower())
        normalized_head = head.replace("\r", "\n")
        is_first_line_too_long = len(head) == MAX_ROW_CHARACTERS and "\n" not in normalized_head
        if options.format == "json" or (options.format is None and is_json(normalized_head)):
            starts_with_long_line = is_first_line_too_long and head.startswith("{") and extension_format == "lines"
            return self._load_json(file, open_file, is_json_lines(normalized_head) or starts_with_long_line, options)
        if options.format is None and not options.has_column_selection and whatsapp.is_chat(normalized_head):
            return self._load_whatsapp_chat(file, open_file, options)
        if options.format != "text":
            layout = detect_csv_layout(head, options)
            if options.format or extension_format == "table" or _is_table(layout, options):
                if is_first_line_too_long:
                    raise TooLargeError(f"Line 1: {ROW_TOO_LONG}")
                return _load_csv(partial(open_file, newline=""), layout, options)
            if extension_format in ("json", "lines"):
                return self._load_json(file, open_file, extension_format == "lines", options)
        iter_records = partial(_iter_line_records, open_file)
        return Document("Plain text", replace(options, format="text"), iter_records, _parse_line_record)

    def _load_whatsapp_chat(
        self, file: ExtractedFile, open_file: Callable[[], TextIO], options: ParseOptions
    ) -> Document:
        def iter_records() -> Iterator[Record | RejectedRow]:
            return whatsapp.iter_messages(iter_bounded_lines(open_file()), file.name, self.upload_name)

        document = _load_table("text", iter_records, options, table_format=whatsapp.CHAT_FORMAT)
        return replace(document, columns=[], options=replace(options, day_first=document.options.day_first))

    def _load_parquet(self, file: ExtractedFile, options: ParseOptions) -> Document:
        converted = convert_file(file, "parquet", self.stack)
        return self._load_json(file, lambda: open_text(open_view(converted), "utf-8"), True, options)

    def _load_json(
        self, file: ExtractedFile, open_file: Callable[[], TextIO], is_lines: bool, options: ParseOptions
    ) -> Document:
        finder = RecordFinder(options.text_column)
        options = replace(options, format="json")

        def iter_values() -> Iterator[JsonValue | RejectedRow]:
            return iter_line_values(open_file()) if is_lines else iter_document_values(open_file(), finder)

        if not options.has_column_selection:
            export = Export(
                file.name, lambda *path: iter_values_at(iter_values(), *path), self._iter_sibling, self._shared_cache
            )
            if detected := _detect_file_platform(finder.iter_records(iter_values()), export):
                platform_class, first_record = detected
                platform, platform_finder = platform_class(export), RecordFinder(platform=platform_class)
                return Document(
                    platform.title,
                    options,
                    lambda: platform_finder.iter_records(iter_values()),
                    platform.parse_record,
                    source=platform.get_source(first_record),
                )
        title = "Parquet" if file.file_type == "parquet" else "JSON Lines" if is_lines else "JSON"
        return _load_table(title, lambda: finder.iter_flat_records(iter_values()), options)

    def _iter_sibling(self, name_pattern: re.Pattern[str]) -> Iterator[JsonObject]:
        for file in self.files:
            if name_pattern.search(file.name):
                values = iter_document_values(open_text(file.open(), "utf-8"), RecordFinder())
                yield from (item for item in iter_values_at(values) if isinstance(item, dict))


def _detect_file_platform(
    records: Iterator[Record | RejectedRow], export: Export
) -> tuple[type[Platform], Record] | None:
    """Return the platform that most of the first records match, with its first record; None for generic JSON."""
    votes: Counter[type[Platform] | None] = Counter()
    first_records: dict[type[Platform] | None, Record] = {}
    for record in islice((record for record in records if isinstance(record, Record)), _SAMPLE_ROWS):
        by_context = (platform for platform in PLATFORMS if platform.matches_context(record, export))
        platform = detect_platform(record.values) or next(by_context, None)
        votes[platform] += 1
        first_records.setdefault(platform, record)
    platform = next((platform for platform, _ in votes.most_common() if platform), None)
    return (platform, first_records[platform]) if platform and votes[platform] >= votes[None] else None


def _is_table(layout: CsvLayout, options: ParseOptions) -> bool:
    """Sentences contain commas too, so a table needs a header with known names, or tabs in every row."""
    header = layout.header
    has_text_column = any(normalize_name(name) in TEXT_NAMES for name in header.names)
    if options.text_column or options.header_line:
        return True
    if len(header.names) == 1:
        return header.line == 1 and has_text_column
    return header.known_name_count >= 2 or (header.fits_rows and (has_text_column or layout.delimiter == "\t"))


def _iter_line_records(open_file: Callable[[], TextIO]) -> Iterator[Record | RejectedRow]:
    for line_number, line in enumerate(iter_bounded_lines(open_file()), 1):
        if line is None:
            yield RejectedRow(line_number, ROW_TOO_LONG)
        elif not line.isspace():
            yield Record(line_number, {"text": line.removesuffix("\n")})


def _parse_line_record(record: Record) -> IncomingPost:
    return build_post(record.values["text"], {})


def _load_csv(open_file: Callable[[], TextIO], layout: CsvLayout, options: ParseOptions) -> Document:
    names, skipped_count = layout.header.names, layout.skipped_line_count
    if len(names) > MAX_CSV_COLUMNS:
        raise TooLargeError(f"The table has more columns than the limit of {MAX_CSV_COLUMNS:,}.")

    def iter_records() -> Iterator[Record | RejectedRow]:
        lines = islice(iter_bounded_lines(open_file()), skipped_count, None)
        rows = iter_csv_rows(lines, skipped_count + 1, layout.delimiter, len(names), layout.skip_initial_space)
        return iter_table_records(rows, names, layout.delimiter)

    title = "TSV table" if layout.delimiter == "\t" else "CSV table"
    return _load_table(title, iter_records, replace(options, format="table", header_line=layout.header.line), names)


def _load_sheet(title: str, iter_rows: RowReader, is_only_sheet: bool, options: ParseOptions) -> Document:
    first_rows = list(islice((row for row in iter_rows() if any(row.cells)), HEADER_SEARCH_ROWS))
    if not first_rows:
        raise NoPostsError("The workbook is empty.")
    width = max(position for row in first_rows for position, cell in enumerate(row.cells, 1) if cell)
    header = detect_header([Row(row.line, [*row.cells, *[None] * width][:width]) for row in first_rows], options)
    if not (header.line or is_only_sheet or options.text_column or options.header_line == 0):
        raise ColumnNotFoundError("No header names a text column. If the sheet holds posts, choose its text column.")

    def iter_records() -> Iterator[Record | RejectedRow]:
        return iter_table_records((row for row in iter_rows() if row.line > header.line), header.names)

    return _load_table(title, iter_records, replace(options, format="table", header_line=header.line), header.names)


def _load_table(
    title: str,
    iter_records: RecordReader,
    options: ParseOptions,
    column_names: list[str] | None = None,
    table_format: TableFormat | None = None,
) -> Document:
    """Set up a document whose records have named columns. Without `column_names`, they come from the first records."""

    def iter_rows() -> Iterator[JsonObject]:
        return (record.values for record in iter_records() if isinstance(record, Record))

    sample = [_truncate_row(row) for row in islice(iter_rows(), _SAMPLE_ROWS)]
    if not sample:
        if next(iter_records(), None) is None:
            raise NoPostsError("The file holds no posts.")
        return Document(title, options, iter_records, _parse_line_record)  # Every row is rejected.
    column_names = column_names or list(dict.fromkeys(name for row in sample for name in row))
    if not column_names:
        raise NoPostsError("The file holds no posts.")
    table_format = table_format or detect_table_format(set(map(normalize_name, column_names)), sample)
    mapper = ColumnMapper(column_names, sample, options, iter_rows, table_format)
    return Document(
        f"{table_format.title} ({title})" if table_format else title,
        mapper.resolve_options(options),
        iter_records,
        mapper.parse_record,
        column_names,
        table_format.source if table_format else None,
        mapper.unread_question,
    )


def _truncate_row(row: JsonObject) -> JsonObject:
    """Bound the memory of a sample row, keeping the columns that have known names."""
    return {
        name: _truncate_value(name, value)
        for index, (name, value) in enumerate(row.items())
        if index < _MAX_SAMPLE_COLUMNS or normalize_name(name) in KNOWN_NAMES
    }


def _truncate_value(name: str, value: object) -> object:
    if isinstance(value, list | dict):
        is_text = normalize_name(name.rpartition(".")[2]) in TEXT_NAMES
        if not (is_text and (text := join_fragments(value))):
            strings = [string[:_MAX_SAMPLE_CELL_LENGTH] for string in iter_strings(value)]
            return sorted(strings, key=lambda string: -string.count(" "))[:3]
        value = text
    if isinstance(value, str) and len(value) > _MAX_SAMPLE_CELL_LENGTH:
        return value[:_MAX_SAMPLE_CELL_LENGTH].rsplit(" ", 1)[0]
    return value
