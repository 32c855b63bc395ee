"""Run converter.py on a binary file in a child process."""

import shutil
import subprocess
import sys
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Literal

from app.core.errors import AppError, TooLargeError
from app.parsers import converter, limits
from app.parsers.archives import ExtractedFile


def convert_file(file: ExtractedFile, file_type: Literal["workbook", "parquet"], stack: ExitStack) -> IO[bytes]:
    """Return the converter's output as an anonymous temporary file, which `stack` closes."""
    title = "Parquet file" if file_type == "parquet" else "workbook"
    output = stack.enter_context(TemporaryFile())  # noqa: SIM115
    arguments = [file_type, str(limits.MAX_CONVERTER_MEMORY_BYTES), str(limits.MAX_FILE_BYTES + 1)]
    with file.open() as stream, TemporaryFile() as input_copy:
        shutil.copyfileobj(stream, input_copy)
        input_copy.seek(0)
        try:
            exit_code = subprocess.run(
                [sys.executable, "-P", converter.__file__, *arguments],
                stdin=input_copy,
                stdout=output,
                stderr=subprocess.DEVNULL,  # An error message can quote a cell.
                timeout=limits.MAX_CONVERTER_SECONDS,
                check=False,
            ).returncode
        except subprocess.TimeoutExpired:
            message = f"Reading the {title} takes over {limits.MAX_CONVERTER_SECONDS} seconds. Save it as CSV."
            raise TooLargeError(message) from None
    if output.seek(0, 2) > limits.MAX_FILE_BYTES:
        raise TooLargeError(limits.FILE_TOO_LARGE)
    if exit_code == converter.EXIT_PASSWORD_PROTECTED:
        raise AppError("The workbook is protected by a password. Save a copy without one.")
    if exit_code == converter.EXIT_INVALID_FILE:
        hint = "Export it again." if file_type == "parquet" else "Save the posts again as CSV or XLSX."
        raise AppError(f"The {title} is cut off or damaged, or is not a table. {hint}")
    if exit_code:
        megabytes = limits.MAX_CONVERTER_MEMORY_BYTES // 2**20
        raise TooLargeError(f"Reading the {title} needs more than the limit of {megabytes} MB. Save it as CSV.")
    return output
