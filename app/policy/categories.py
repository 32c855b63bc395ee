"""The flags that a case can have."""

from app.classifier.labels import FLAGS
from app.core.errors import AppError


def validate_flag(flag: str) -> str:
    """Return `flag`, or raise AppError if it is not a known flag."""
    if flag not in FLAGS:
        raise AppError(f"The label must be one of {', '.join(FLAGS)}.")
    return flag
