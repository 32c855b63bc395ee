"""Runs against a real OpenAI-compatible server, if TEST_LLM_BASE_URL and TEST_LLM_MODEL name one."""

import os

import pytest

from app.explainer import llm_client
from app.explainer.llm_client import InvalidCompletionError, LlmUnavailableError, request_completion
from app.explainer.narrative import generate_sample_narrative
from tests.explainer.mock_llm import configure_llm

pytestmark = pytest.mark.skipif("TEST_LLM_BASE_URL" not in os.environ, reason="TEST_LLM_BASE_URL is not set")


@pytest.fixture(autouse=True)
def real_server(monkeypatch):
    base_url, model = os.environ["TEST_LLM_BASE_URL"], os.environ["TEST_LLM_MODEL"]
    configure_llm(monkeypatch, base_url=base_url, model=model, timeout_seconds="600")


def test_request_completion_returns_answer():
    assert "paris" in request_completion("Answer in one short sentence.", "What is the capital of France?").lower()


def test_request_completion_rejects_truncated_completion(monkeypatch):
    monkeypatch.setattr(llm_client, "MAX_COMPLETION_TOKENS", 3)
    with pytest.raises(InvalidCompletionError, match="token limit"):
        request_completion("Answer in detail.", "Describe Paris.")


def test_generate_sample_narrative_succeeds_within_five_attempts():
    errors = []
    for _ in range(5):
        try:
            narrative = generate_sample_narrative()
        except InvalidCompletionError as error:
            errors.append(str(error))
        else:
            print(narrative, errors)
            assert len(narrative.split()) > 5
            return
    pytest.fail(f"Every completion was invalid: {errors}")


def test_request_completion_reports_wrong_path_as_unavailable(monkeypatch):
    configure_llm(monkeypatch, base_url=os.environ["TEST_LLM_BASE_URL"] + "/wrong")
    with pytest.raises(LlmUnavailableError, match="404"):
        generate_sample_narrative()
