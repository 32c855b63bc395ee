"""Migration 0005 on rows that version 0.1.0 wrote."""

from contextlib import ExitStack

import pytest
from alembic import command
from alembic.config import Config

from app.core.db import begin_transaction, get_engine
from app.core.migrations import run_migrations
from app.core.resources import MIGRATIONS_DIRECTORY
from app.notifications.contacts import list_contacts, send_notification
from app.review.cases.queries import find_case
from tests.support.databases import POSTGRES_URL, create_postgres_database, reset_engine

TIME = "'2026-01-01 00:00:00.000000'"
RANK = 1_767_222_000_000_000


@pytest.fixture(params=["sqlite", "postgres"] if POSTGRES_URL else ["sqlite"])
def migrated_db(request, override_settings, receiver):
    with ExitStack() as stack:
        if request.param == "postgres":
            override_settings(database_url=stack.enter_context(create_postgres_database()))
        reset_engine()
        stack.callback(reset_engine)
        with get_engine().begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY))
            command.upgrade(config, "0002")
            for statement in (
                f"""INSERT INTO posts (id, fingerprint, source, author, author_id, received_at, reported, text)
                    VALUES (1, 'f', 'forum', 'Alex', '7', {TIME}, false, 'A post.')""",
                f"""INSERT INTO screenings (id, post_id, created_at, model_version, lane, label, risk, abuse, scores)
                    VALUES (1, 1, {TIME}, 'v', 'urgent', 'suicide', 1, 0, '{{}}')""",
                f"""INSERT INTO cases (id, screening_id, status, rank, round, lane, flag, live, reason, opened_at,
                                       source, author, posted_at, similar_id, burst_id)
                    VALUES (1, 1, 'open', {RANK}, 1, 'urgent', 'suicide', true, 'model', {TIME},
                            'forum', 'Alex', {TIME}, 1, 1)""",
                f"""INSERT INTO contacts (name, url, second, failed)
                    VALUES ('Desk', 'json://{receiver.host}', false, false)""",
            ):
                connection.exec_driver_sql(statement)
        run_migrations()
        yield stack.enter_context(begin_transaction())


def test_migration_keeps_the_case_and_copies_the_author_id(migrated_db):
    case = find_case(migrated_db, 1)
    assert (case.rank, case.flags, case.author_id) == (RANK, ("suicide",), "7")


def test_migrated_contact_on_a_private_address_keeps_working(migrated_db, receiver):
    (contact,) = list_contacts(migrated_db)
    assert send_notification(contact, "Title", "Body")
    assert len(receiver.requests) == 1
