"""Process logging, which never includes post text."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any, override


class RedactingFormatter(logging.Formatter):
    """Prints an exception's type and frames but not its message, in which libraries quote their input."""

    @override
    def formatException(self, ei: Any) -> str:
        lines: list[str] = []
        visited_errors: list[BaseException] = []
        error: BaseException | None = ei[1]
        while error is not None and error not in visited_errors:
            visited_errors.append(error)
            code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None)
            type_line = f"{type(error).__module__}.{type(error).__qualname__}{f' ({code})' if code else ''}\n"
            lines = [*traceback.format_tb(error.__traceback__), type_line, *lines]
            error = error.__cause__ or error.__context__
        return "".join(lines).rstrip()


class JsonLinesFormatter(RedactingFormatter):
    @override
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage().strip(),
        }
        return json.dumps(line | {"error": self.formatException(record.exc_info)} if record.exc_info else line)


def configure_logging() -> None:
    """Log to stderr: plain text on a terminal, and otherwise JSON lines."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        RedactingFormatter("%(asctime)s %(levelname)s %(message)s") if sys.stderr.isatty() else JsonLinesFormatter()
    )
    # Other libraries log URLs and payloads below WARNING.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("app").setLevel(logging.INFO)
