"""The openai library's client, without its defaults. Import this module lazily: the library is slow to load."""

from collections.abc import Callable
from typing import override

import httpx2
import openai


class IsolatedOpenAI(openai.OpenAI):
    """Uses no OPENAI_* or proxy variable, follows no redirect and never retries.

    Each request must set or omit its own Authorization header.
    """

    def __init__(self, base_url: str, on_response: Callable[[httpx2.Response], None]) -> None:
        url = httpx2.URL(base_url)
        super().__init__(
            base_url=url.copy_with(query=None),
            default_query=dict(url.params),
            api_key="unused",
            admin_api_key="",
            max_retries=0,
            # `trust_env=False` disables proxy variables and .netrc. The SSL context still reads SSL_CERT_FILE.
            http_client=httpx2.Client(
                trust_env=False,
                follow_redirects=False,
                verify=httpx2.create_ssl_context(),
                event_hooks={"response": [on_response]},
            ),
        )

    @property
    @override
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The inherited headers include OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS."""
        return {"Accept": "application/json", "Content-Type": "application/json"}
