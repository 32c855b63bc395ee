"""Runs migrations on the connection that app.migrate hands over, or on the configured database."""

from contextlib import nullcontext

from alembic import context

from app.core.db import get_engine
from app.models import get_metadata, is_declared_table

given = context.config.attributes.get("connection")
with nullcontext(given) if given else get_engine().begin() as connection:
    context.configure(
        connection=connection,
        # Only `alembic revision` compares with the tables, and gathering them imports every feature.
        target_metadata=None if given else get_metadata(),
        include_name=is_declared_table,
        render_as_batch=True,
    )
    context.run_migrations()
