"""Requests one chat completion from the OpenAI-compatible endpoint in the settings, and from no other host."""

import re
import time
from typing import TYPE_CHECKING

import httpx2
from pydantic import BaseModel, Field, ValidationError

from app.core.settings import get_settings

if TYPE_CHECKING:
    from openai import APIResponse, OpenAI
    from openai.types.chat import ChatCompletion

# GPT-OSS spends this budget on reasoning before it writes the answer.
MAX_COMPLETION_TOKENS = 2000
_MAX_RESPONSE_BYTES = 1 << 20
_CONNECT_TIMEOUT_SECONDS = 5
_MAX_RETRY_AFTER_SECONDS = 900
# These can be caused by one post, such as by a content filter, or by every request, such as by a wrong model name.
_AMBIGUOUS_STATUS_CODES = (400, 413, 422)
_PROBE_MESSAGE = "The library opens at nine on Saturday."
_STATUS_HINTS = {
    **dict.fromkeys(_AMBIGUOUS_STATUS_CODES, "It rejects a harmless test message too. Check SCREENER_LLM_MODEL."),
    401: "Check SCREENER_LLM_API_KEY.",
    403: "Check SCREENER_LLM_API_KEY.",
    404: "Check that SCREENER_LLM_BASE_URL ends in /v1 and that the server has the model in SCREENER_LLM_MODEL.",
    429: "It is limiting the rate of requests.",
}
# A server that does not parse a model's output format leaves the reasoning in `content`: in <think> tags, or in
# GPT-OSS's Harmony channels, with or without their special tokens.
_TEXT_BEFORE_ANSWER = re.compile(
    r"\A(?:.*(?:</think>|<\|channel\|>\s*final\b.*?<\|message\|>|assistant\s?final)|\s*final(?=[A-Z]))", re.DOTALL
)
_UNFINISHED_REASONING = re.compile(r"<think>|<\|channel\|>|\A\s*(?:assistant)?(?:analysis|commentary)")
_SPECIAL_TOKEN = re.compile(r"<\|\w+\|>")


class LlmError(Exception):
    """The message is for the admin, and holds nothing from the post or the completion."""


class LlmUnavailableError(LlmError):
    """The endpoint or its settings are at fault, so every request would fail."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class InvalidCompletionError(LlmError):
    """This completion cannot be shown, but a retry may return one that can."""


class LlmRefusalError(LlmError):
    """The endpoint works, but rejects this post. A retry would not help."""


class _HttpStatusError(LlmUnavailableError):
    """An error response's body can echo the post, so only its status and Retry-After header are read."""

    def __init__(self, response: httpx2.Response) -> None:
        self.status_code = response.status_code
        status = f"{self.status_code} {httpx2.codes.get_reason_phrase(self.status_code)}".strip()
        self.description = f"The endpoint answered {status}."
        hint = _STATUS_HINTS.get(self.status_code, "")
        if response.is_redirect:
            hint = "Redirects are not followed: give its final address."
        header = response.headers.get("Retry-After", "")[:9]
        retry_after = min(int(header), _MAX_RETRY_AFTER_SECONDS) if header.isdecimal() else 0
        super().__init__(f"{self.description} {hint}".strip(), retry_after)


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    """The fields that are used. The openai library's own types are not validated."""

    choices: list[_Choice] = Field(min_length=1)


def request_completion(instructions: str, data: str) -> str:
    """Return the answer, without reasoning, to the system message `instructions` and the user message `data`."""
    # Imported here because openai takes a second to load, and most installations have no endpoint.
    from app.explainer.openai_client import IsolatedOpenAI

    settings = get_settings()
    if settings.llm_base_url is None:
        raise LlmUnavailableError("SCREENER_LLM_BASE_URL is not set.")
    with IsolatedOpenAI(str(settings.llm_base_url), on_response=_check_status) as client:
        deadline = time.monotonic() + settings.llm_timeout_seconds
        try:
            choice = _fetch_choice(client, instructions, data, deadline)
        except _HttpStatusError as error:
            if error.status_code not in _AMBIGUOUS_STATUS_CODES:
                raise
            # If the probe fails too, its LlmUnavailableError propagates.
            _fetch_choice(client, instructions, _PROBE_MESSAGE, deadline)
            hint = "It may have filtered the post, or found it too long for the model."
            raise LlmRefusalError(f"{error.description} {hint}") from None
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise LlmRefusalError("The language model refused to write about the post.")
    if choice.finish_reason == "length":
        raise InvalidCompletionError("The completion was cut off at the token limit.")
    return _strip_reasoning(choice.message.content or "")


def _strip_reasoning(content: str) -> str:
    answer = _TEXT_BEFORE_ANSWER.sub("", content)
    return "" if _UNFINISHED_REASONING.search(answer) else _SPECIAL_TOKEN.sub("", answer).strip()


def _fetch_choice(client: OpenAI, instructions: str, data: str, deadline: float) -> _Choice:
    """`deadline` is a value of `time.monotonic`."""
    import openai

    settings = get_settings()
    api_key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
    timeout = max(deadline - time.monotonic(), 0.001)
    try:
        with client.chat.completions.with_streaming_response.create(
            model=settings.llm_model,
            messages=[{"role": "system", "content": instructions}, {"role": "user", "content": data}],
            max_tokens=MAX_COMPLETION_TOKENS,
            temperature=0.3,
            # Some servers answer 400 to this field when the model does not reason.
            reasoning_effort="low" if "gpt-oss" in settings.llm_model.lower() else openai.omit,
            extra_headers={"Authorization": f"Bearer {api_key}" if api_key else openai.omit},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT_SECONDS)),
        ) as response:
            return _Completion.model_validate_json(_read_body(response, deadline)).choices[0]
    except ValidationError:
        raise LlmUnavailableError("The response is not a chat completion. Check SCREENER_LLM_BASE_URL.") from None
    except openai.APIConnectionError as error:
        raise LlmUnavailableError(_describe_transport_error(error.__cause__ or error)) from None
    except (httpx2.HTTPError, UnicodeEncodeError) as error:
        raise LlmUnavailableError(_describe_transport_error(error)) from None


def _check_status(response: httpx2.Response) -> None:
    """Raise before the openai library reads an error response's body, which it does with no size or time limit."""
    if not response.is_success:
        raise _HttpStatusError(response)


def _read_body(response: APIResponse[ChatCompletion], deadline: float) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MAX_RESPONSE_BYTES:
            raise InvalidCompletionError("The response is larger than 1 MB.")
        # httpx2's timeout applies to each read, so a slow stream of bytes would never exceed it.
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("")
    return bytes(body)


def _describe_transport_error(error: BaseException) -> str:
    match error:
        case httpx2.ConnectError() | httpx2.ConnectTimeout():
            return f"Could not connect to the endpoint: {error}"
        case httpx2.TimeoutException():
            return f"The endpoint did not answer within {get_settings().llm_timeout_seconds:g} seconds."
        case httpx2.LocalProtocolError() | UnicodeEncodeError():
            return "SCREENER_LLM_API_KEY holds a character that cannot be sent."
        case _:
            return f"The endpoint's response was interrupted ({type(error).__name__})."
