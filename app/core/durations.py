"""Human-readable durations."""

from datetime import timedelta


def format_duration(duration: timedelta | float) -> str:
    seconds = max(0, int(duration.total_seconds() if isinstance(duration, timedelta) else duration))
    for min_seconds, unit_seconds, unit in ((2 * 86400, 86400, "days"), (2 * 3600, 3600, "h"), (60, 60, "min")):
        if seconds >= min_seconds:
            return f"{seconds // unit_seconds} {unit}"
    return f"{seconds} s"
