import csv

import pytest
from click.testing import CliRunner

from app.cli import main


@pytest.fixture(scope="session")
def run_model_command():
    return lambda *arguments: CliRunner().invoke(main, ["model", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def write_csv(tmp_path):
    def write_rows(rows, name="rows.csv", header=("text", "label")):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return tmp_path / name

    return write_rows
