"""Schema migrations."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Engine
from sqlalchemy.exc import DatabaseError

from app.core.db import get_engine
from app.core.errors import AppError
from app.core.resources import MIGRATIONS_DIRECTORY


def run_migrations(database: Engine | None = None) -> None:
    """Upgrade `database` (default: the configured one) to the latest schema."""
    database = database or get_engine()
    on_postgres = database.dialect.name == "postgresql"
    config = Config(attributes={})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    try:
        with database.begin() as connection:
            # The lock serializes processes that start at the same time.
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)" if on_postgres else "BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except DatabaseError as error:
        cause = str(error.orig).splitlines()[0]
        raise AppError(f"Cannot open the database {database.url.set(query={})}: {cause}") from None
    except CommandError as error:
        raise AppError(f"The database was written by a newer version of the Screener: {error}") from None
