from tests.explainer.mock_llm import llm_fixture  # noqa: F401
