from tests.screening.mock_llm import llm_fixture
from tests.training.conftest import run_model_command, write_csv

__all__ = ["llm_fixture", "run_model_command", "write_csv"]
