import gzip
import json
import lzma

import pytest

from app.core.errors import AppError
from app.training.datasets import Row, list_supervised_signals, load_datasets, split_datasets
from app.training.recipe import Recipe

ROWS = [Row(f"It rained on day {index}.", "none", f"site/{index % 2}") for index in range(200)]


def build_recipe(datasets, **options):
    return Recipe(encoder={"base": "any"}, datasets=datasets, **options)


def load_train_rows(directory, config, **options):
    return load_datasets(build_recipe({"all": config}, **options), [directory]).train["all"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.csv", b'\xef\xbb\xbftext,label\r\n"A ""quiet"" day",Non-Suicide\r\n'),
        ("rows.tsv.xz", lzma.compress(b'label\ttext\nnone\tA "quiet" day\n')),
        ("rows.jsonl.gz", gzip.compress(b'{"text": "A \\"quiet\\" day", "label": "none"}\n\n', mtime=0)),
    ],
    ids=["csv", "tsv.xz", "jsonl.gz"],
)
def test_load_datasets_reads_each_format(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert load_train_rows(tmp_path, {"files": ["rows.*"]}) == [Row('A "quiet" day', "none", name)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.csv", b"", "Is --data right"),
        ("rows.csv", b"text\nA day\n", "Record 1 of .* lacks text or label"),
        ("rows.csv", b"text,label\nA day,spam\n", "has the label 'spam'"),
        ("rows.csv", b"text,label\n", "has no training rows"),
        ("rows.csv", b"text,label\ncaf\xe9,none\n", "Cannot read .* as UTF-8"),
        ("rows.jsonl.gz", b"not gzip", "Cannot read"),
        ("rows.jsonl", b'{"text": "A day", "label": 1}', "record 1 of .* not a string"),
    ],
)
def test_load_datasets_names_cause_of_error(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(AppError, match=message):
        load_train_rows(tmp_path, {"files": ["rows.*"]})


@pytest.mark.parametrize(("mask_disputed", "expected"), [(True, ("abuse", "risk")), (False, ("abuse",))])
def test_load_datasets_masks_disputed_signals_on_request(tmp_path, write_csv, mask_disputed, expected):
    disputed_text = "I am so tired of everything. " * 5
    write_csv([(disputed_text, "none"), ("A quiet day", "none")])
    (tmp_path / "disputed.jsonl").write_text(json.dumps({"text": disputed_text[:80], "heads": ["risk"]}))
    config = {"files": ["rows.csv"], "unknown_signals": ["abuse"], "mask_disputed": mask_disputed}
    rows = load_train_rows(tmp_path, config, disputed_files=["disputed.*"])
    assert [row.unknown_signals for row in rows] == [expected, ("abuse",)]


def test_split_datasets_filters_and_relabels_rows():
    rows = [
        Row("A long enough post", "age_bullying", "forum/1"),
        Row("Short", "age_bullying", "forum/1"),
        Row("A post with another label", "none", "forum/1"),
        Row("A post from another source", "age_bullying", "chat"),
    ]
    config = {"labels": ["*_bullying"], "sources": ["forum/*"], "min_length": 10, "relabel": {"age_bullying": "hate"}}
    datasets = split_datasets(build_recipe({"all": config}), lambda _: rows)
    assert datasets.train["all"] == [Row("A long enough post", "hate", "forum/1")]


def test_split_datasets_removes_placeholders():
    datasets = split_datasets(build_recipe({"all": {}}), lambda _: [Row("RT <user>[NAME] likes ART[URL]", "none", "")])
    assert datasets.train["all"][0].text.strip() == "Alex likes ART"


def test_split_datasets_never_trains_on_validation_source():
    datasets = split_datasets(build_recipe({"all": {}}, validation_sources=["*/1"]), lambda _: ROWS)
    assert {row.source for row in datasets.train["all"]} == {"site/0"}
    assert {row.source for row in datasets.validation["all"]} == {"site/1"}


def test_split_datasets_assigns_text_to_same_split_in_overlapping_datasets():
    calibration = {"datasets": {"second": {"sources": ["site/0"], "validation_fraction": 0.2}}}
    recipe = build_recipe({"first": {"validation_fraction": 0.2}}, calibration=calibration)
    datasets = split_datasets(recipe, lambda _: ROWS * 2)
    assert 10 < len(set(datasets.validation["second"])) < 30
    assert set(datasets.validation["second"]).isdisjoint(datasets.train["first"])
    assert "second" not in datasets.train


@pytest.mark.parametrize(
    ("labels", "unknown_signals", "expected"),
    [
        (["none"], [], []),
        (["none", "suicide"], [], ["risk"]),
        (["none", "imminent", "threat"], [], ["risk", "imminent", "threat", "abuse"]),
        (["none", "imminent"], ["imminent"], ["risk"]),
    ],
)
def test_list_supervised_signals_requires_positive_and_negative_rows(labels, unknown_signals, expected):
    recipe = build_recipe({"all": {"unknown_signals": unknown_signals}})
    datasets = split_datasets(recipe, lambda _: [Row("A post", label, "") for label in labels])
    assert list_supervised_signals(datasets) == expected
