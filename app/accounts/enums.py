"""Enums of the accounts package."""

from enum import StrEnum


class LinkPurpose(StrEnum):
    """Each value is the URL path prefix of links with that purpose."""

    WELCOME = "/welcome"  # An invitation or a reset: the user chooses a password or single sign-on.
    SIGN_IN = "/sign-in/link"
