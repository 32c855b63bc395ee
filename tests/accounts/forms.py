"""Helpers that submit the account forms with a CSRF token."""

import re
from datetime import timedelta

from sqlalchemy import update

from app.accounts.service import add_user
from app.columns import now
from app.db import transaction

PASSWORD = "plum ladder tin kite"
NEW_PASSWORD = "quiet orchard at noon"


def make_user_with_password(name="sam", role="moderator"):
    with transaction() as db:
        return add_user(db, name, role, PASSWORD, "admin")


def extract_csrf_token(page):
    return re.search(r'name="csrf" content="(\w+)"', page.text)[1]


def submit_form(client, page, action=None, **fields):
    return client.post(action or page, data={"csrf": extract_csrf_token(client.get(page)), **fields})


def sign_in(client, name="sam", password=PASSWORD, **fields):
    return submit_form(client, "/sign-in", name=name, password=password, **fields)


def is_signed_in(client):
    return client.get("/account", follow_redirects=False).status_code == 200


def extract_secret(page):
    return re.search(r'data-copy="([^"]+)"', page.text)[1]


def build_bearer_header(token):
    return {"Authorization": f"Bearer {token}"}


def set_past_timestamp(column, **duration):
    """Set `column` in every row to the current time minus `duration`."""
    with transaction() as db:
        db.execute(update(column.class_).values({column: now() - timedelta(**duration)}))
