import pytest

from app.core.errors import AppError
from app.parsers import ParseOptions
from app.study.agreement import Agreement, compute_agreements

HEADER = ["id", "text", "label", "second", "author"]
ROWS = [
    ("1", "one post", "suicide", "Suicide", "sam"),
    ("2", "another", "suicide", "Non-Suicide", "sam"),
    ("3", "a third", "none", "none", "kim"),
    ("4", "a fourth", "none", "none", "kim"),
    ("5", "a fifth", "stress", "", "kim"),
]


def test_compute_agreements_compares_only_label_columns(write_csv):
    agreements = compute_agreements(write_csv(ROWS, header=HEADER), ParseOptions())
    assert agreements == [Agreement(("label", "second"), post_count=4, same_label_fraction=0.75, kappa=0.5)]


def test_compute_agreements_rejects_single_label_column(write_csv):
    with pytest.raises(AppError, match="two or more columns"):
        compute_agreements(write_csv([("a post", "none"), ("another", "stress")]), ParseOptions())


def test_compute_agreements_names_line_of_unknown_label(write_csv):
    with pytest.raises(AppError, match="line 7, column label: 'strses'"):
        compute_agreements(write_csv([*ROWS, ("6", "more", "strses", "none", "kim")], header=HEADER), ParseOptions())
