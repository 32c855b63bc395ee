import json

import pytest

from app.core.errors import AppError
from app.study.corpus import Example
from app.study.entries import Entry
from app.study.results import Predictions, Result, ResultStore, compute_digest, serialize_examples

RESULT = Result(Entry("tfidf-logreg", None, "full"), ["A note"], "abc", ["none"], Predictions(["stress"], [0.25]))


def test_result_store_keeps_released_file_format(tmp_path):
    ResultStore(tmp_path).save(RESULT)
    (path,) = tmp_path.iterdir()
    assert json.loads(path.read_text()) == {
        "entry": {"model": "tfidf-logreg", "base": None, "balancing": "full"},
        "notes": ["A note"],
        "inputs": "abc",
        "truth": ["none"],
        "predictions": {"labels": ["stress"], "suicide": [0.25], "unmapped": {}},
    }


def test_result_store_reads_saved_result(tmp_path):
    ResultStore(tmp_path).save(RESULT)
    assert ResultStore(tmp_path).list_results() == [RESULT]


def test_result_store_names_damaged_file(tmp_path):
    (tmp_path / "broken.json").write_text("{}")
    with pytest.raises(AppError, match=r"broken\.json is damaged"):
        ResultStore(tmp_path).list_results()


def test_compute_digest_of_examples_matches_released_digest():
    assert compute_digest(serialize_examples([Example("a post", "none", "A post!")])) == "70226ed445235aff"
