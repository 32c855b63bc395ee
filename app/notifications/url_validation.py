"""The private-address rule for webhooks and alert contacts."""

import socket
from ipaddress import IPv6Address, ip_address, ip_network

import httpx2

from app.core.errors import AppError
from app.core.settings import get_settings

_NAT64_NETWORK = ip_network("64:ff9b::/96")


class UnknownHostError(AppError):
    """A host name does not resolve."""


class PrivateAddressError(AppError):
    """A host resolves to an address that is not public, and the operator has not allowed those."""


def parse_webhook_url(url: str) -> httpx2.URL:
    try:
        parsed_url = httpx2.URL(url.strip())
        if parsed_url.scheme in ("http", "https") and parsed_url.host and 0 < (parsed_url.port or 1) < 65536:
            return parsed_url
    except httpx2.InvalidURL, UnicodeError:
        pass
    raise AppError("The address must be an http or https URL, such as https://example.org/hook.")


def is_public_address(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        # These IPv6 forms embed the IPv4 address that the packets are delivered to.
        ip = ip.ipv4_mapped or ip.sixtofour or (ip_address(ip.packed[-4:]) if ip in _NAT64_NETWORK else ip)
    return ip.is_global and not ip.is_multicast


def resolve_allowed_addresses(host: str) -> list[str]:
    """Return the IP addresses of `host`. Connect to one of them, since a second lookup could give different ones."""
    try:
        address_infos = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        raise UnknownHostError(f"The host {host} was not found.") from None
    addresses = list(dict.fromkeys(str(socket_address[0]) for *_, socket_address in address_infos))
    if not get_settings().allow_private_webhooks and not all(map(is_public_address, addresses)):
        raise PrivateAddressError(
            f"{host} is a private address. The operator can set SCREENER_ALLOW_PRIVATE_WEBHOOKS=true."
        )
    return addresses
