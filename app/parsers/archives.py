"""Extract the files in an upload. Each is decompressed to its end, to check it, before any post is parsed."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any, Literal, cast, override
from zipfile import BadZipFile, ZipFile, ZipInfo

from app.core.errors import AppError, TooLargeError
from app.parsers import limits
from app.parsers.platforms import detect_archive_layout

Opener = Callable[[], IO[bytes]]

_BLOCK_SIZE = 2**16
_ZIP_SIGNATURE = re.compile(rb"PK(\x03\x04|\x05\x06)")
_COMPRESSION_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<bzip2>BZh\d1AY)|(?P<xz>\xfd7zXZ)"
)
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_PARQUET_SIGNATURE = b"PAR1\x15"
_UNSUPPORTED_SIGNATURES = {
    "an OpenDocument file that is not a spreadsheet": rb"PK.{28}mimetypeapplication/vnd\.oasis(?!\S*spreadsheet)",
    "a PDF": rb"%PDF-",
    "an image or a video": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|\0{3}.ftyp",
    "a tar, 7z or RAR archive": rb".{257}ustar(\0|  \0)|7z\xbc\xaf|Rar!\x1a",
    "a database": rb"SQLite format 3\0",
    "a web page or XML": rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[ >]|\?xml )",
}
_DATA_FILE_NAME = re.compile(
    r"\.(csv|tsv|txt|json|jsonl|ndjson|js|xlsx?|ods|parquet|gz|zst|bz2|xz|zip)$|(^|/)[^./]+$", re.IGNORECASE
)
_IGNORED_FILE_NAME = re.compile(
    r"(^|/)(__MACOSX/|\.[^./]|~\$|(readme|licen[cs]e)(\.\w+)?$|thumbs\.db$)"
    r"|\.(png|jpe?g|gif|webp|avif|heic|svg|ico|mp[34]|m4a|aac|opus|mov|webm|ogg|wav|tgs|css|ttf|woff2?)$",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class ExtractedFile:
    name: str
    open: Opener
    file_type: Literal["text", "xlsx", "xls", "ods", "parquet"] = "text"
    encoding_sample: bytes = b""
    size: int = 0  # of an XLSX file's parts, uncompressed
    error: str | None = None  # why it cannot contain posts
    is_lookup: bool = False  # It has no posts, but other files refer to it, as to Slack's users.json.


def extract_files(file: IO[bytes], name: str, stack: ExitStack) -> list[ExtractedFile]:
    """Each returned file can be opened any number of times, concurrently, until `stack` closes."""
    extractor = _Extractor(stack)
    extractor.check_size(file.seek(0, io.SEEK_END))
    return list(extractor.iter_files(name, partial(open_view, file), layer_count=0))


def open_view(file: IO[bytes]) -> IO[bytes]:
    """Return a reader of `file` with its own position. Closing it leaves `file` open."""
    return io.BufferedReader(_FileView(file), _BLOCK_SIZE)


class _FileView(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._position = 0

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = self._file.seek(0, whence) if whence == io.SEEK_END else self._position if whence else 0
        if origin + offset < 0:
            raise OSError("seek before the start of the file")
        self._position = origin + offset
        return self._position

    @override
    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _BoundedZipReader(io.BufferedReader):
    @override
    def read(self, size: int | None = -1) -> bytes:
        # zipfile reads the whole central directory in one call, and builds an object for each entry.
        if size and size > limits.MAX_ZIP_INDEX_BYTES:
            raise TooLargeError("The zip file lists too many files. Upload the files that hold posts on their own.")
        return super().read(size)


@dataclass
class _Extractor:
    stack: ExitStack
    total_bytes: int = 0
    member_count: int = 0

    def check_size(self, additional_bytes: int) -> None:
        if self.total_bytes + additional_bytes > limits.MAX_FILE_BYTES:
            raise TooLargeError(limits.FILE_TOO_LARGE)

    def iter_files(self, name: str, opener: Opener, layer_count: int) -> Iterator[ExtractedFile]:
        if layer_count > limits.MAX_COMPRESSION_LAYERS:
            raise TooLargeError(
                f"The file is packed in more than {limits.MAX_COMPRESSION_LAYERS} layers. Unpack it first."
            )
        with opener() as stream:
            head = stream.read(512)
        for description, signature in _UNSUPPORTED_SIGNATURES.items():
            if re.match(signature, head, re.DOTALL):
                yield ExtractedFile(name, opener, error=f"This is {description}. Save the posts as CSV, XLSX or JSON.")
                return
        if _ZIP_SIGNATURE.match(head):
            yield from _translate_corruption_errors("zip", self._iter_zip_files(name, opener, layer_count))
        elif match := _COMPRESSION_SIGNATURE.match(head):
            compression = str(match.lastgroup)
            inner_name = re.sub(r"\.(gz|zst|bz2|xz)$", "", name, flags=re.IGNORECASE)
            inner_files = self.iter_files(inner_name, partial(_open_compressed, compression, opener), layer_count + 1)
            yield from _translate_corruption_errors(compression, inner_files)
        else:
            sample = self._scan_file(opener)
            if head.startswith((_XLS_SIGNATURE, _PARQUET_SIGNATURE)):
                yield ExtractedFile(name, opener, "xls" if head.startswith(_XLS_SIGNATURE) else "parquet")
            else:
                is_wide = 0 in head[:2] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                yield ExtractedFile(name, opener, encoding_sample=head if is_wide else sample)

    def _scan_file(self, opener: Opener) -> bytes:
        """Read the file to its end, and return its first non-ASCII words. ASCII text would dilute their statistics."""
        blocks: list[bytes] = []
        with opener() as stream:
            for block in self._iter_blocks(stream):
                if len(blocks) == 1 or not (blocks or block.isascii()):
                    blocks.append(block)
        return b" ".join(word for word in b"".join(blocks).split() if not word.isascii())

    def _iter_blocks(self, stream: IO[bytes]) -> Iterator[bytes]:
        while block := stream.read(_BLOCK_SIZE):
            self.check_size(len(block))
            self.total_bytes += len(block)
            yield block

    def _iter_zip_files(self, name: str, opener: Opener, layer_count: int) -> Iterator[ExtractedFile]:
        if layer_count:  # A zip file is read from its end, and a decompressing stream seeks slowly.
            copy = self.stack.enter_context(TemporaryFile())  # noqa: SIM115
            with opener() as stream:
                copy.writelines(self._iter_blocks(stream))
            opener = partial(open_view, copy)
        archive = self.stack.enter_context(ZipFile(_BoundedZipReader(_FileView(opener()))))
        members = [member for member in archive.infolist() if not member.is_dir()]
        if any(member.flag_bits & 1 for member in members):
            raise AppError("The zip file is protected by a password. Unpack it first.")
        names = [member.filename for member in members]
        if "xl/workbook.xml" in names:
            yield self._build_workbook(ExtractedFile(name, opener, "xlsx"), members)
            return
        if "mimetype" in names and "content.xml" in names:
            yield self._build_workbook(ExtractedFile(name, opener, "ods"), members)
            return

        layout = detect_archive_layout(names)
        members = [member for member in members if not _IGNORED_FILE_NAME.search(member.filename)]
        members = [member for member in members if not (layout and layout.is_skipped(member.filename))]
        self.check_size(sum(member.file_size for member in members))
        self.member_count += len(members)
        if self.member_count > limits.MAX_ARCHIVE_MEMBERS:
            raise TooLargeError(f"The zip file is over the limit of {limits.MAX_ARCHIVE_MEMBERS:,} data files.")
        for member in members:
            opener = partial(archive.open, member)
            if len(members) > 1 and not _DATA_FILE_NAME.search(member.filename):
                error = "Its extension is not that of a data file. Upload it on its own."
                yield ExtractedFile(member.filename, opener, error=error)
                continue
            is_lookup = layout is not None and layout.is_lookup(member.filename)
            for file in self.iter_files(member.filename, opener, layer_count + 1):
                yield replace(file, is_lookup=True) if is_lookup else file

    def _build_workbook(self, file: ExtractedFile, members: list[ZipInfo]) -> ExtractedFile:
        size = sum(member.file_size for member in members)
        self.check_size(size)
        self.total_bytes += size
        unstreamed_sizes = (member.file_size for member in members if "worksheets/" not in member.filename)
        if max(unstreamed_sizes) > limits.MAX_WORKBOOK_TEXT_BYTES:
            raise TooLargeError("The workbook is over the limit of 200 MB of text. Save it as CSV.")
        return replace(file, size=size)


def _open_compressed(compression: str, opener: Opener) -> IO[bytes]:
    if compression == "zstd":
        # Reddit's dumps are compressed with a 2 GiB window.
        return cast(IO[bytes], zstd.open(opener(), options={zstd.DecompressionParameter.window_log_max: 31}))
    modules: dict[str, Any] = {"gzip": gzip, "bzip2": bz2, "xz": lzma}
    return cast(IO[bytes], modules[compression].open(opener()))


def _translate_corruption_errors(compression: str, files: Iterator[ExtractedFile]) -> Iterator[ExtractedFile]:
    try:
        yield from files
    except NotImplementedError:
        raise AppError("The zip file uses an unsupported compression method. Unpack it first.") from None
    except (EOFError, BadZipFile, zlib.error, lzma.LZMAError, OSError, UnicodeError, zstd.ZstdError) as error:
        if getattr(error, "errno", None):  # an I/O error of this machine, not a corrupt file
            raise
        raise AppError(f"The {compression} file is cut off or damaged. Download or export it again.") from None
