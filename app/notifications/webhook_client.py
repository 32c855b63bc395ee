"""Sends one signed webhook request."""

import asyncio
import ssl
from functools import cache
from typing import NamedTuple

import httpx2
import orjson
import standardwebhooks

from app.core.clock import get_utc_now
from app.core.errors import AppError
from app.notifications.models import Delivery, Webhook
from app.notifications.url_validation import parse_webhook_url, resolve_allowed_addresses

WEBHOOK_TIMEOUT_SECONDS = 15
_CONNECT_TIMEOUT_SECONDS = 5
_UNAVAILABLE_STATUS_CODES = (429, 502, 503, 504)


class DeliveryResult(NamedTuple):
    is_delivered: bool
    message: str  # Shown to admins. It has nothing from the response body, which could echo the post.
    is_receiver_unavailable: bool = False


def send_webhook(webhook: Webhook, delivery: Delivery, timeout_seconds: float) -> DeliveryResult:
    """POST `delivery` to `webhook`. `timeout_seconds` bounds the whole request."""
    text_field = {"text": delivery.text} if webhook.with_text and delivery.text is not None else {}
    body = orjson.dumps({"type": delivery.topic, "timestamp": delivery.created_at, "data": delivery.data | text_field})
    sent_at = get_utc_now()
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.message_id,
        "webhook-timestamp": str(int(sent_at.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(delivery.message_id, sent_at, body),
    }
    try:
        url = parse_webhook_url(webhook.url)
        addresses = resolve_allowed_addresses(url.raw_host.decode())
        # asyncio provides the total deadline. The client's timeouts apply to each read, so a slow response evades them.
        response = asyncio.run(asyncio.wait_for(_post_request(url, addresses, headers, body), timeout_seconds))
    except AppError as error:
        return DeliveryResult(False, str(error), is_receiver_unavailable=True)
    except TimeoutError, httpx2.TimeoutException:
        return DeliveryResult(False, "The request timed out.", is_receiver_unavailable=True)
    except httpx2.ConnectError as error:
        return DeliveryResult(False, f"Could not connect: {error}", is_receiver_unavailable=True)
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        return DeliveryResult(False, f"The request failed ({type(error).__name__}).", is_receiver_unavailable=True)
    message = f"{response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}".strip()
    if response.is_redirect:
        message += ". Redirects are not followed: give the final address."
    return DeliveryResult(response.is_success, message, response.status_code in _UNAVAILABLE_STATUS_CODES)


@cache
def _get_ssl_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


async def _post_request(url: httpx2.URL, addresses: list[str], headers: dict[str, str], body: bytes) -> httpx2.Response:
    """POST to the first of `addresses` that accepts a connection. The response body is not read."""
    address, *fallback_addresses = addresses
    try:
        async with (
            httpx2.AsyncClient(trust_env=False, follow_redirects=False, verify=_get_ssl_context()) as client,
            client.stream(
                "POST",
                url.copy_with(host=address),
                content=body,
                headers=headers | {"host": url.netloc.decode()},
                extensions={"sni_hostname": url.raw_host.decode()},
                timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT_SECONDS),
            ) as response,
        ):
            return response
    except httpx2.ConnectError, httpx2.ConnectTimeout:
        if not fallback_addresses:
            raise
        return await _post_request(url, fallback_addresses, headers, body)
