"""Enums of the tuning package. Their values are stored."""

from enum import StrEnum, auto


class TuningChange(StrEnum):
    THRESHOLDS = auto()
    PROMOTED = auto()
    ROLLED_BACK = auto()
    BASE_MODEL = auto()


class TuningRunState(StrEnum):
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()
