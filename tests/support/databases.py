"""Fixtures for a migrated database per test: SQLite, and also Postgres if TEST_POSTGRES_URL is set."""

import os
import shutil
from contextlib import contextmanager
from uuid import uuid4

import psycopg
import pytest
from sqlalchemy import make_url

from app import db as storage
from app.migrate import migrate
from app.settings import settings

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL")
sqlite_only = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def reset_engine():
    if storage.engine.cache_info().currsize:
        storage.engine().dispose()
    storage.engine.cache_clear()
    settings.cache_clear()


@contextmanager
def create_postgres_database(template="template0"):
    name = f"screener_test_{uuid4().hex}"
    with psycopg.connect(POSTGRES_URL, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} ENCODING 'UTF8'")
        try:
            yield make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def migrate_database(url):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCREENER_DATABASE_URL", url)
        reset_engine()
        migrate()
        reset_engine()


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "screener.db"
    migrate_database(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def postgres_template():
    with create_postgres_database() as url:
        migrate_database(url)
        yield make_url(url).database


@pytest.fixture(params=["sqlite", "postgres"] if POSTGRES_URL else ["sqlite"])
def database(request, override_settings):
    """Configure an empty database and yield its dialect: `sqlite` or `postgres`."""
    if request.param == "sqlite":
        shutil.copy(request.getfixturevalue("sqlite_template"), storage.data_dir())
        reset_engine()
        yield "sqlite"
    else:
        with create_postgres_database(request.getfixturevalue("postgres_template")) as url:
            override_settings(database_url=url)
            reset_engine()
            yield "postgres"
    reset_engine()


@pytest.fixture
def db(database):
    """Yield a session. Clients and jobs see its writes only after a commit."""
    with storage.new_session() as session:
        yield session
