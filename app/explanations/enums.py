"""The order in which screenings are explained."""

from enum import IntEnum


class ExplanationPriority(IntEnum):
    """The lowest value is explained first."""

    OPENED = 0  # A moderator has the case open.
    LIVE_IMMINENT = 1
    LIVE_URGENT = 2
    IMMINENT = 3
    URGENT = 4
    POSSIBLE_RISK = 5
    OTHER = 6
