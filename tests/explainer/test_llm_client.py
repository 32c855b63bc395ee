import subprocess
import sys

import pytest

from app.explainer.llm_client import InvalidCompletionError, LlmRefusalError, LlmUnavailableError, request_completion
from tests.explainer.mock_llm import VALID_NARRATIVE, MockResponse, build_completion, configure_llm, run_mock_llm

POST = "I am so tired of it all."


def send_request():
    return request_completion("Describe the post.", POST)


def test_request_completion_gives_gpt_oss_low_effort_and_token_budget(llm):
    send_request()
    assert llm.requests[0]["body"]["reasoning_effort"] == "low"
    assert llm.requests[0]["body"]["max_tokens"] == 2000


def test_request_completion_omits_reasoning_effort_for_other_models(llm, monkeypatch):
    configure_llm(monkeypatch, model="another-model")
    send_request()
    assert "reasoning_effort" not in llm.requests[0]["body"]


def test_request_completion_sends_api_key(llm, monkeypatch):
    configure_llm(monkeypatch, api_key="key")
    send_request()
    assert llm.requests[0]["headers"].get_all("Authorization") == ["Bearer key"]


@pytest.mark.parametrize("api_key", ["clé", "two\nlines"])
def test_request_completion_reports_invalid_api_key(llm, monkeypatch, api_key):
    configure_llm(monkeypatch, api_key=api_key)
    with pytest.raises(LlmUnavailableError, match="SCREENER_LLM_API_KEY holds a character"):
        send_request()


@pytest.mark.parametrize(
    ("suffix", "expected_path"),
    [("", "/v1/chat/completions"), ("/", "/v1/chat/completions"), ("?version=2", "/v1/chat/completions?version=2")],
)
def test_request_completion_appends_path_to_base_url(llm, monkeypatch, suffix, expected_path):
    configure_llm(monkeypatch, base_url=llm.url + suffix)
    send_request()
    assert llm.requests[0]["path"] == expected_path


@pytest.mark.parametrize(
    "template",
    [
        "<think>Reasoning.</think>\n{}",
        "Reasoning.</think>{}",
        "<|channel|>analysis<|message|>Reasoning.<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
        "<|channel|>final<|message|>{}",
        "analysisWe need a final answer.assistantfinal{}",
        "final{}",
    ],
)
def test_request_completion_strips_reasoning(llm, template):
    llm.response = build_completion(template.format(VALID_NARRATIVE), reasoning="Reasoning.")
    assert send_request() == VALID_NARRATIVE


@pytest.mark.parametrize("content", ["<think>Reasoning.", "<|channel|>analysis<|message|>Reasoning.", "analysisWe do."])
def test_request_completion_returns_nothing_for_reasoning_without_answer(llm, content):
    llm.response = build_completion(content)
    assert send_request() == ""


@pytest.mark.parametrize(
    ("response", "expected_error", "expected_message"),
    [
        (build_completion(VALID_NARRATIVE, "length"), InvalidCompletionError, "cut off"),
        (build_completion("x" * 2**21), InvalidCompletionError, "1 MB"),
        (build_completion(None, refusal="No."), LlmRefusalError, "refused"),
        (build_completion("", "content_filter"), LlmRefusalError, "refused"),
        (MockResponse(POST.encode(), 400), LlmUnavailableError, "400.*SCREENER_LLM_MODEL"),
        (MockResponse(POST.encode(), 401), LlmUnavailableError, "SCREENER_LLM_API_KEY"),
        (MockResponse(POST.encode(), 404), LlmUnavailableError, "SCREENER_LLM_MODEL"),
        (MockResponse(POST.encode(), 503), LlmUnavailableError, "503"),
        (MockResponse(POST.encode(), 500, seconds_per_byte=60), LlmUnavailableError, "500"),
        (MockResponse(b"<html>Sign in</html>"), LlmUnavailableError, "not a chat completion"),
        (MockResponse(b'{"choices": []}'), LlmUnavailableError, "not a chat completion"),
        (MockResponse(b"{", headers={"Content-Length": 99}), LlmUnavailableError, "interrupted"),
    ],
)
def test_request_completion_reports_error_without_post_text(llm, response, expected_error, expected_message):
    llm.response = response
    with pytest.raises(expected_error, match=expected_message) as raised:
        send_request()
    assert "tired" not in str(raised.value)


@pytest.mark.parametrize("status", [400, 413, 422])
def test_request_completion_reports_refusal_if_only_the_post_is_rejected(llm, status):
    llm.queued_responses = [MockResponse(status=status)]
    with pytest.raises(LlmRefusalError, match=str(status)):
        send_request()
    assert POST not in str(llm.requests[1]["body"])


def test_request_completion_does_not_retry(llm):
    llm.response = MockResponse(status=503)
    with pytest.raises(LlmUnavailableError):
        send_request()
    assert len(llm.requests) == 1


def test_request_completion_reports_retry_after(llm):
    llm.response = MockResponse(status=429, headers={"Retry-After": 120})
    with pytest.raises(LlmUnavailableError) as raised:
        send_request()
    assert raised.value.retry_after == 120


def test_request_completion_times_out_without_response(llm, monkeypatch):
    configure_llm(monkeypatch, timeout_seconds="0.5")
    llm.response_enabled.clear()
    with pytest.raises(LlmUnavailableError, match="did not answer within"):
        send_request()


def test_request_completion_applies_deadline_to_slow_body(llm, monkeypatch):
    configure_llm(monkeypatch, timeout_seconds="0.5")
    llm.response.seconds_per_byte = 0.02
    with pytest.raises(LlmUnavailableError, match="did not answer within"):
        send_request()


def test_request_completion_reports_connection_failure(llm):
    llm.stop()
    with pytest.raises(LlmUnavailableError, match="Could not connect"):
        send_request()


def test_request_completion_does_not_follow_redirect(llm):
    with run_mock_llm() as other_server:
        llm.response = MockResponse(status=307, headers={"Location": f"{other_server.url}/chat/completions"})
        with pytest.raises(LlmUnavailableError, match="Redirects are not followed"):
            send_request()
        assert other_server.requests == []


def test_request_completion_ignores_url_and_proxy_variables(llm, monkeypatch):
    with run_mock_llm() as other_server:
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other_server.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        send_request()
        assert other_server.requests == []


def test_request_completion_ignores_credential_variables(llm, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient\nAuthorization: ambient")
    send_request()
    assert "ambient" not in str(llm.requests[0]["headers"])
    assert "Authorization" not in llm.requests[0]["headers"]


def test_request_completion_requires_base_url(llm, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    configure_llm(monkeypatch, base_url="")
    with pytest.raises(LlmUnavailableError, match="not set"):
        send_request()


def test_explainer_import_does_not_load_openai_or_shap():
    code = "import sys, app.explainer.narrative, app.explainer.highlights; print({'openai', 'shap'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
