from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import func, select

from app.accounts.authentication import authenticate_password
from app.accounts.models import PasswordAttempts
from app.accounts.passwords import hash_password
from app.accounts.queries import get_user_by_name
from app.accounts.service import set_user_password
from app.core.errors import AppError
from tests.accounts.forms import (
    NEW_PASSWORD,
    PASSWORD,
    make_user_with_password,
    set_past_timestamp,
    sign_in,
    submit_form,
)


def try_password(name="sam", password="a wrong guess", address="192.0.2.1"):
    try:
        authenticate_password(name, password, address, ())
    except AppError as error:
        return error.status
    return 200


def test_five_failures_throttle_name_temporarily(browser_client):
    make_user_with_password()
    assert [try_password() for _ in range(6)] == [401] * 5 + [429]
    response = sign_in(browser_client, "SAM")
    assert response.status_code == 429
    assert 0 < int(response.headers["Retry-After"]) <= 300
    set_past_timestamp(PasswordAttempts.ends_at, seconds=1)
    assert sign_in(browser_client).status_code == 303


def test_unknown_name_is_throttled(database):
    assert [try_password("nobody") for _ in range(6)] == [401] * 5 + [429]


def test_throttle_spares_other_users_and_addresses(database):
    make_user_with_password()
    make_user_with_password("kim")
    for number in range(20):
        try_password()
        try_password(f"name {number}")
    assert try_password("kim", PASSWORD) == 200
    assert try_password("sam", PASSWORD, "192.0.2.2") == 200


def test_global_limit_spares_known_device(browser_client, create_browser_client):
    make_user_with_password()
    sign_in(browser_client)
    submit_form(browser_client, "/account", "/sign-out")
    assert [try_password(address=f"198.51.100.{number}") for number in range(31)] == [401] * 30 + [429]
    assert sign_in(create_browser_client()).status_code == 429
    assert sign_in(browser_client).status_code == 303


def test_successful_attempts_are_not_counted(database):
    make_user_with_password()
    assert {try_password(password=PASSWORD) for _ in range(7)} == {200}


def test_concurrent_attempts_are_counted(database):
    make_user_with_password()
    with ThreadPoolExecutor(12) as executor:
        statuses = sorted(executor.map(lambda _: try_password(), range(12)))
    assert statuses == [401] * 5 + [429] * 7


def test_password_change_resets_throttle(db):
    make_user_with_password()
    assert [try_password() for _ in range(6)][-1] == 429
    set_user_password(db, get_user_by_name(db, "sam"), hash_password(NEW_PASSWORD), "admin")
    db.commit()
    assert try_password(password=NEW_PASSWORD) == 200


def test_expired_counters_are_deleted(db):
    try_password("one")
    set_past_timestamp(PasswordAttempts.ends_at, seconds=1)
    try_password("two")
    assert db.scalar(select(func.count()).select_from(PasswordAttempts)) == 2
