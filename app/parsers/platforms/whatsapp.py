"""WhatsApp's "Export chat" text file, from Android or iOS. Its lines become the rows of a table."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from app.parsers.fields import DELETED, NOT_A_POST
from app.parsers.limits import MAX_ROW_CHARACTERS, ROW_TOO_LONG
from app.parsers.platforms.base import TableFormat
from app.parsers.post import Record, RejectedRow

_DATE = r"(?P<date>\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4})\.?"
_TIME = (
    r"(?P<before>[^\d\s,\]]{1,10}\s?)?(?P<time>\d\d?[:.]\d\d(?:[:.]\d\d)?)"
    r"(?P<after>\s?[^\d\s\],-]{1,10}(?:\s[mM]\.)?)?"
)
_MESSAGE_STARTS = [
    re.compile(rf"[\ufeff\u200e\u200f]*{pattern}")
    for pattern in (
        rf"{_DATE},?\s{_TIME}\s[-–]\s",  # Android
        rf"\[{_DATE},?\s{_TIME}\]\s",  # iOS
        rf"\[{_TIME},\s{_DATE}\]\s",  # copied from WhatsApp Web
    )
]
_AUTHOR = re.compile(r"([^\n\"“]{1,100}?):(?:[ \xa0]|$)", re.MULTILINE)
_AFTERNOON = re.compile(r"p\.?\s?m|nachm|abends|下午|晚上|中午|午後|오후|م|ös|ch\b", re.IGNORECASE)
_MORNING = re.compile(r"a\.?\s?m|vorm|morgens|nachts|上午|凌晨|午前|오전|ص|öö|sa\b", re.IGNORECASE)
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202c\u2068\u2069]")
_ATTACHMENT = re.compile(
    r"<(?:Media omitted|Medien ausgeschlossen|Médias omis|Multimedia omitido|Mídia oculta)>"
    r"|<[^<>:\n]{1,20}: [^<>\n]{1,200}\.\w{2,4}>"
    r"|\u200e(?:image|video|audio|sticker|GIF|document) omitted|^(?:image|video|audio|sticker|GIF) omitted$"
    r"|^\u200e?[^\n]{1,100}\.\w{2,4} \((?:file attached|Datei angehängt|fichier joint|archivo adjunto)\)$",
    re.MULTILINE,
)
_EDIT_MARKER = re.compile(r"\u200e?<This message was edited>$")
_DELETION_NOTICE = re.compile(r"(?:This message was deleted|You deleted this message)\.?")
_SYSTEM_NOTICE = re.compile(
    r"Messages (?:and calls|to this \w+) are .{0,200}"
    r"|Your security code .{1,200}"
    r"|.{1,100} (?:added|removed|created (?:this )?group|changed (?:the|this|their|to)|turned o(?:n|ff))\b.{0,200}"
    r"|.{1,100} (?:left|joined(?: using .{1,50})?|pinned a message)"
)
_DETECTION_LINE_COUNT = 20

CHAT_FORMAT = TableFormat("WhatsApp", "whatsapp", lambda *_: False, is_open_ended=False)


def is_chat(head: str) -> bool:
    """Return whether one of the first three lines starts a message, and an early message has an author."""
    lines = [line for line in head[:20_000].split("\n") if line.strip()][:_DETECTION_LINE_COUNT]
    starts = [_match_message_start(line) for line in lines]
    return any(starts[:3]) and any(start and _AUTHOR.match(start.string, start.end()) for start in starts)


def iter_messages(lines: Iterable[str | None], file_name: str, upload_name: str) -> Iterator[Record | RejectedRow]:
    """A message continues until the next line that starts with a date and a time."""
    name = PurePosixPath(file_name).stem
    thread = PurePosixPath(upload_name).stem if name == "_chat" else name  # iOS names only the zip file after the chat.
    message_lines: list[str] = []
    first_line = character_count = 0
    for line_number, line in enumerate(lines, 1):
        is_full = character_count > MAX_ROW_CHARACTERS
        if message_lines and (line is None or is_full or _match_message_start(line)):
            yield _parse_message(first_line, "".join(message_lines), thread)
            message_lines, character_count = [], 0
        if line is None:
            yield RejectedRow(line_number, ROW_TOO_LONG)
        elif message_lines or not line.isspace():
            first_line = first_line if message_lines else line_number
            message_lines.append(line)
            character_count += len(line)
    if message_lines:
        yield _parse_message(first_line, "".join(message_lines), thread)


def _match_message_start(line: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.match(line) for pattern in _MESSAGE_STARTS)), None)


def _parse_message(line: int, message: str, thread: str) -> Record | RejectedRow:
    start = _match_message_start(message)
    body = message[start.end() if start else 0 :].rstrip("\n")
    author = _AUTHOR.match(body) if start else None
    body = body[author.end() if author else 0 :]
    text, attachment_count = _ATTACHMENT.subn("", _EDIT_MARKER.sub("", body))
    text = _DIRECTION_MARKS.sub("", text).strip()
    if _DELETION_NOTICE.fullmatch(text):
        return RejectedRow(line, DELETED)
    # Android writes a notice without an author; iOS starts it with a left-to-right mark. An unknown one is screened.
    if start and (author is None or body.startswith("\u200e")) and _SYSTEM_NOTICE.fullmatch(text):
        return RejectedRow(line, NOT_A_POST)
    values = {
        "text": text,
        "author": author and _DIRECTION_MARKS.sub("", author[1]).lstrip("~ \u202f"),
        "created_at": start and _format_timestamp(start),
        "thread": thread,
        "attachment_count": attachment_count,
    }
    return Record(line, values)


def _format_timestamp(start: re.Match[str]) -> str:
    period = f"{start['before'] or ''} {start['after'] or ''}"
    suffix = " PM" if _AFTERNOON.search(period) else " AM" if _MORNING.search(period) else ""
    date = start["date"].replace(" ", "")
    return f"{date} {start['time'].replace('.', ':')}{suffix}"
