import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import settings as hypothesis_settings

from app.settings import Settings, settings
from testkit.users import make_user

pytest_plugins = ["tests.support.databases", "tests.support.clients", "tests.support.browser", "tests.support.receiver"]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def override_settings(monkeypatch, tmp_path):
    """Isolate settings and the data directory. `override_settings(llm_model="x")` sets SCREENER_LLM_MODEL."""

    def set_values(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"SCREENER_{name.upper()}", str(value))
        settings.cache_clear()

    for name in [name for name in os.environ if name.startswith("SCREENER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setitem(Settings.model_config, "env_file", None)
    set_values(data_dir=tmp_path / "data")
    yield set_values
    settings.cache_clear()


@pytest.fixture
def advance_clock(time_machine):
    """`advance_clock(minutes=6)` moves this process's wall clock forward, and returns the new UTC time."""
    time_machine.move_to(time.time(), tick=True)

    def shift_time(**duration):
        time_machine.shift(timedelta(**duration))
        return datetime.now(UTC)

    return shift_time


@pytest.fixture
def moderator(database):
    return make_user("moderator", "sam")


@pytest.fixture
def other_moderator(database):
    return make_user("moderator", "kim")


@pytest.fixture
def admin(database):
    return make_user("admin", "ada")
