"""Stores an uploaded file in the database, in chunks, and reads it back as a seekable file."""

import io
from typing import TYPE_CHECKING, BinaryIO, override

from sqlalchemy import delete, select

from app.batches.models import Batch, UploadChunk
from app.core.db import begin_transaction
from app.core.errors import ConflictError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

UPLOAD_CHUNK_BYTES = 1 << 20
MAX_UPLOAD_BYTES = 1 << 30
MAX_UPLOAD_REQUEST_BYTES = MAX_UPLOAD_BYTES + UPLOAD_CHUNK_BYTES  # Allows for the multipart encoding.


def save_upload(batch_id: int, file: BinaryIO) -> None:
    """Each chunk has its own transaction, so that a large file does not block other writers."""
    for number, data in enumerate(iter(lambda: file.read(UPLOAD_CHUNK_BYTES), b"")):
        with begin_transaction() as db:
            if db.scalar(select(Batch.id).filter_by(id=batch_id).with_for_update(read=True, key_share=True)) is None:
                raise ConflictError("The batch was deleted during the upload. Upload the file again.")
            db.add(UploadChunk(batch_id=batch_id, number=number, data=data))


def remove_upload(batch_id: int) -> None:
    with begin_transaction() as db:
        numbers = db.scalars(select(UploadChunk.number).filter_by(batch_id=batch_id)).all()
    for number in numbers:
        with begin_transaction() as db:
            db.execute(delete(UploadChunk).filter_by(batch_id=batch_id, number=number))


def open_upload(batch: Batch) -> BinaryIO:
    return io.BufferedReader(_UploadReader(batch.id, batch.size))


class _UploadReader(io.RawIOBase):
    def __init__(self, batch_id: int, size: int) -> None:
        self._batch_id, self._size, self._position = batch_id, size, 0
        self._chunk_number, self._chunk = -1, b""

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"Negative seek position {position}")
        self._position = position
        return position

    @override
    def readinto(self, buffer: WriteableBuffer) -> int:
        if self._position >= self._size:
            return 0
        chunk_number, start = divmod(self._position, UPLOAD_CHUNK_BYTES)
        if chunk_number != self._chunk_number:
            self._chunk_number, self._chunk = chunk_number, self._fetch_chunk(chunk_number)
        view = memoryview(buffer)
        data = self._chunk[start : start + len(view)]
        view[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _fetch_chunk(self, number: int) -> bytes:
        with begin_transaction() as db:
            data = db.scalar(select(UploadChunk.data).filter_by(batch_id=self._batch_id, number=number))
        if data is None:
            raise ConflictError("The uploaded file is no longer stored. Upload it again.")
        return data
