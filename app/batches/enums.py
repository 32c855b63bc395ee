"""The states of a batch."""

from enum import StrEnum, auto


class BatchState(StrEnum):
    DRAFT = auto()  # Uploaded; the admin has not started it.
    READING = auto()
    READ = auto()
    FAILED = auto()
    CANCELLED = auto()
    DELETING = auto()
    DELETED = auto()  # Only its counts remain, so that its page can report what was removed.
