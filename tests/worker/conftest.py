from tests.screening.mock_llm import llm_fixture  # noqa: F401
