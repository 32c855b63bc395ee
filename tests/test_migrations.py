"""The migrations build the tables that the code declares."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.core.db import get_engine
from app.models import get_metadata, is_declared_table


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # SQLite cannot list them; Postgres does.
def test_migrated_schema_matches_models(database):
    with get_engine().connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": is_declared_table})
        assert compare_metadata(context, get_metadata()) == []
