"""Paths of the bundled model, templates, static files and migrations."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has these directories inside the package, and a checkout has them beside it.
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

MODELS_DIRECTORY = _ROOT / "models"
MIGRATIONS_DIRECTORY = _ROOT / "migrations"
STATIC_DIRECTORY = _ROOT / "static"
TEMPLATES_DIRECTORY = _ROOT / "templates"
