"""Factories for users, sessions and tokens. They bypass password hashing and the audit log."""

from app.accounts.keys import digest, new_key
from app.accounts.service import find_user
from app.accounts.tables import ApiToken, BrowserSession, User
from app.columns import now
from app.db import transaction
from app.web.access import SESSION_COOKIE


def make_user(role, name=None):
    name = name or str(role)
    with transaction() as db:
        user = find_user(db, name)
        if user is None:
            user = User(name=name, role=role, signed_in_at=now())
            db.add(user)
            db.flush()
        return user.as_actor()


def create_browser_session(actor):
    """Create a session for `actor`, and return its cookies and CSRF token."""
    key, csrf_token = new_key(), new_key()
    with transaction() as db:
        db.add(BrowserSession(digest=digest(key), user_id=actor.id, csrf=csrf_token))
    return {SESSION_COOKIE: key}, csrf_token


def create_user_token(actor):
    return _create_token(user_id=actor.id)


def create_source_token(source):
    return _create_token(source=source)


def _create_token(**owner):
    key = new_key()
    with transaction() as db:
        db.add(ApiToken(digest=digest(key), ending=key[-4:], label="", created_by="admin", used_at=now(), **owner))
    return key
