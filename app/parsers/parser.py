"""The entry points: parse a whole file, or preview its first rows."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import IO, Any

from app.core.errors import AppError, TooLargeError
from app.core.text import clean_text
from app.parsers.archives import extract_files
from app.parsers.columns import ColumnNotFoundError, TextColumnUnknownError
from app.parsers.documents import Document, DocumentFactory, DocumentLoader, NoPostsError
from app.parsers.fields import InvalidRecordError
from app.parsers.limits import MAX_SOURCE_CHARACTERS
from app.parsers.options import COLUMN_TITLES, AmbiguousInputError, ParseOptions
from app.parsers.post import IncomingPost, RejectedRow

_DEFAULT_OPTIONS = ParseOptions()


@dataclass(frozen=True, slots=True)
class FilePreview:
    title: str
    columns: list[str]  # empty for a platform's JSON or plain text, which have no columns to select
    choices: ParseOptions  # For display only: the files in a zip can differ, so parse with the user's own options.
    rows: list[IncomingPost | RejectedRow]


def parse_posts(
    file: IO[bytes], name: str, options: ParseOptions = _DEFAULT_OPTIONS
) -> Generator[IncomingPost | RejectedRow]:
    """Yield a post or a rejection for each row, deterministically. `file` must be seekable, and is left open.

    AmbiguousInputError, and errors of size or compression, are raised before the first row. Corruption inside a JSON
    document or a large workbook raises AppError when it is reached.
    """
    with ExitStack() as stack:
        yield from _Upload(file, name, options, stack).iter_rows()


def preview_file(
    file: IO[bytes],
    name: str,
    options: ParseOptions = _DEFAULT_OPTIONS,
    row_count: int = 8,
    *,
    is_interactive: bool = False,
) -> FilePreview:
    """Return the detected format and the first `row_count` rows. Raises any AmbiguousInputError that parsing would.

    With `is_interactive`, it also raises one for prose that no post receives, which `parse_posts` only warns about.
    """
    with ExitStack() as stack:
        upload = _Upload(file, name, options, stack)
        if is_interactive:
            upload.check_unread_prose()
        (part_name, document), *others = upload.documents.items()
        title = f"{document.title}, and {len(others):,} more in the same file" if others else document.title
        resolved_options = replace(document.options, source=upload.get_source(part_name))
        rows = list(islice(upload.iter_rows(), row_count))
        return FilePreview(title, list(map(clean_text, document.columns)), resolved_options, rows)


class _Upload:
    """The documents in one file. All are loaded first, so that no question is raised after rows have been yielded."""

    def __init__(self, file: IO[bytes], name: str, options: ParseOptions, stack: ExitStack) -> None:
        self._name = name.replace("\\", "/").rpartition("/")[2] or "upload"
        self._options = options
        self.documents: dict[str, Document] = {}
        self._errors: dict[str, AppError] = {}

        loaders = self._list_loaders(file, stack)
        self._is_multipart = len(loaders) > 1
        empty_error = NoPostsError("The archive holds no CSV, TSV, workbook, Parquet, JSON or text file.")
        for part_name, loader in loaders.items():
            try:
                self.documents[part_name] = self._load_document(loader)
            except NoPostsError as error:
                empty_error = error
            except (TextColumnUnknownError, ColumnNotFoundError) as error:
                self._errors[part_name] = error
            except AmbiguousInputError as question:
                raise self._format_question(part_name, question) from None
            except TooLargeError:
                raise
            except AppError as error:
                self._errors[part_name] = error
        if not self.documents:
            errors = sorted(self._errors.values(), key=lambda error: not isinstance(error, AmbiguousInputError))
            raise errors[0] if errors else empty_error

    def check_unread_prose(self) -> None:
        for part_name, document in self.documents.items():
            if document.unread_question and self._options.extra_text_columns is None:
                raise self._format_question(part_name, document.unread_question)

    def get_source(self, part_name: str) -> str:
        # The files in an archive can each number their posts from 1, so each is a separate source.
        file_name = f"{self._name}/{part_name}" if len(self.documents) > 1 else self._name
        source = (self._options.source or "").strip() or self.documents[part_name].source or file_name
        return clean_text(source)[-MAX_SOURCE_CHARACTERS:]

    def iter_rows(self) -> Iterator[IncomingPost | RejectedRow]:
        for part_name in self.documents:
            try:
                yield from self._iter_document_rows(part_name)
            except AppError as error:
                raise type(error)(self._format_message(part_name, str(error))) from None
        for part_name, load_error in self._errors.items():
            yield RejectedRow(0, clean_text(f"{part_name} was not read. {load_error}"))

    def _list_loaders(self, file: IO[bytes], stack: ExitStack) -> dict[str, DocumentLoader]:
        factory = DocumentFactory(self._name, extract_files(file, self._name, stack), stack)
        loaders: dict[str, DocumentLoader] = {}
        for extracted in factory.files:
            for part_name, loader in {} if extracted.is_lookup else factory.list_loaders(extracted).items():
                part_name = part_name.removeprefix(f"{self._name}/")
                loaders[f"{part_name} ({len(loaders) + 1})" if part_name in loaders else part_name] = loader
        return loaders

    def _load_document(self, loader: DocumentLoader) -> Document:
        try:
            return loader(self._options)
        except ColumnNotFoundError as error:
            if not self._is_multipart:
                raise
            # A column that was selected for one file of an archive need not exist in the others.
            no_columns: dict[str, Any] = dict.fromkeys(f"{name}_column" for name in COLUMN_TITLES)
            for changes in ({"extra_text_columns": None}, no_columns, no_columns | {"extra_text_columns": None}):
                with suppress(ColumnNotFoundError, TextColumnUnknownError):
                    return loader(replace(self._options, **changes))
            raise error from None

    def _iter_document_rows(self, part_name: str) -> Iterator[IncomingPost | RejectedRow]:
        document, source = self.documents[part_name], self.get_source(part_name)
        for record in document.iter_records():
            if isinstance(record, RejectedRow):
                yield replace(record, reason=self._format_message(part_name, record.reason))
                continue
            try:
                post = document.parse_record(record)
            except InvalidRecordError as error:
                yield RejectedRow(record.line, self._format_message(part_name, str(error)), error.post_id)
                continue
            if post is None:
                continue
            post.line = record.line
            if not (post.source and document.columns):
                post.source = source
            if record.warning:
                post.warn(record.warning)
            yield post

    def _format_message(self, part_name: str, message: str) -> str:
        return f"{clean_text(part_name)}: {message}" if self._is_multipart else message

    def _format_question(self, part_name: str, question: AmbiguousInputError) -> AmbiguousInputError:
        return AmbiguousInputError(question.field, self._format_message(part_name, question.prompt), question.options)
