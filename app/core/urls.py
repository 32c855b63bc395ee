"""Absolute URLs under SCREENER_PUBLIC_URL."""

from app.core.settings import get_settings


def build_public_url(path: str) -> str | None:
    base = get_settings().public_url
    return f"{str(base).rstrip('/')}{path}" if base else None
