"""Alert contacts, which are reached through Apprise."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit.enums import AuditEvent
from app.audit.service import record_event
from app.core.errors import AppError, NotFoundError
from app.core.urls import build_public_url
from app.notifications.models import Contact
from app.notifications.url_validation import PrivateAddressError, UnknownHostError, resolve_allowed_addresses

if TYPE_CHECKING:
    from apprise import Apprise

log = logging.getLogger(__name__)

MAX_CONTACTS = 20
URGENT_QUEUE_PATH = "/queue?lane=urgent"
# Discord's test clients and versioned API paths name the same webhook, but Apprise accepts only the plain form.
_DISCORD_WEBHOOK_PREFIX = re.compile(
    r"^https://((canary|ptb)\.)?discord(app)?\.com/api(/v\d+)?/webhooks/", re.IGNORECASE
)


def send_notification(contact: Contact, title: str, body: str, path: str = URGENT_QUEUE_PATH) -> bool:
    """Send a message with a link to `path`. Return whether the service accepted it."""
    notifier = _create_notifier(contact.url)
    if contact.is_address_checked:
        try:
            _check_notifier_hosts(notifier)
        except PrivateAddressError as error:
            log.error("Contact %r was not notified: %s", contact.name, error)
            return False
    return bool(notifier.notify(f"{body}\n{build_public_url(path) or ''}".strip(), title, "warning"))


def list_contacts(db: Session) -> Sequence[Contact]:
    return db.scalars(select(Contact).order_by(Contact.second, Contact.id)).all()


def get_contact(db: Session, contact_id: int) -> Contact:
    contact = db.get(Contact, contact_id)
    if contact is None:
        raise NotFoundError(f"Contact {contact_id} does not exist.")
    return contact


def add_contact(db: Session, actor_name: str, name: str, url: str, second: bool) -> Contact:
    """Add a contact for the Apprise `url`. A `second` contact is alerted only after a delay."""
    url = _DISCORD_WEBHOOK_PREFIX.sub("https://discord.com/api/webhooks/", url.strip())
    notifier = _create_notifier(url)
    if not notifier:
        raise AppError("The address is not a supported notification URL. Compare it with the examples.")
    _check_notifier_hosts(notifier)
    if len(list_contacts(db)) >= MAX_CONTACTS:
        raise AppError(f"There can be at most {MAX_CONTACTS} contacts.")
    contact = Contact(name=name.strip(), url=url, second=second, is_address_checked=True)
    db.add(contact)
    _record_contact_change(db, actor_name, "add", contact)
    return contact


def remove_contact(db: Session, actor_name: str, contact_id: int) -> None:
    contact = get_contact(db, contact_id)
    db.delete(contact)
    _record_contact_change(db, actor_name, "remove", contact)


def _create_notifier(url: str) -> Apprise:
    import apprise  # Imported lazily: its plugins cost time and memory that an installation without contacts saves.

    notifier = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Screener", http_redirects=False))
    notifier.add([url])
    return notifier


def _check_notifier_hosts(notifier: Apprise) -> None:
    """Raise PrivateAddressError if `notifier` connects to an address that is not allowed."""
    for service in notifier:
        # For a hosted service, such as Slack, `host` holds a token and must not be sent to a DNS server.
        if "{host}" in " ".join(service.templates):
            host = getattr(service, "smtp_host", None) or service.host
            with suppress(UnknownHostError):  # The attempt to send fails, and is retried.
                resolve_allowed_addresses(host.strip("[]"))


def _record_contact_change(db: Session, actor_name: str, action: str, contact: Contact) -> None:
    details = {"section": "alerts", "contact": contact.name, "second": contact.second}
    record_event(db, AuditEvent.SETTINGS, actor_name, action=action, details=details)
