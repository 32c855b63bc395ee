"""Validation of user names, source names and token labels."""

from app.core.errors import AppError

MAX_NAME_LENGTH = 100


def validate_name(name: str, field_name: str) -> str:
    name = name.strip()
    if not name:
        raise AppError(f"The {field_name} is empty.")
    if len(name) > MAX_NAME_LENGTH:
        raise AppError(f"The {field_name} is longer than {MAX_NAME_LENGTH} characters.")
    # Joiners are part of ordinary spelling in Persian and in Indic scripts.
    if not name.replace("\u200c", " ").replace("\u200d", " ").isprintable():
        raise AppError(f"The {field_name} contains a line break or an invisible character.")
    return name
