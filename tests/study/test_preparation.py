import json
import zipfile
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import AppError
from app.parsers import ParseOptions
from app.study.augmentation import apply_eda
from app.study.corpus import Example, clean_post_text, read_examples
from app.study.preparation import prepare_data
from app.study.wordnet import read_synonyms
from tests.support.checkpoints import TRAINING_ROWS

WORDNET_FILES = {
    "data.noun": "  1 A licence line\n00000001 04 n 02 garden 0 Back_yard 0 000 | a place\n",
    "data.verb": "00000002 29 v 01 rest 0 000 | to pause\n",
    "data.adj": "00000003 00 s 02 plentiful 0 galore(ip) 0 001 & 00000004 a 0000 | many\n",
    "data.adv": "",
}


def build_examples(rows):
    return [Example(clean_post_text(text), label, text) for text, label in rows]


def test_clean_post_text_keeps_only_lower_case_words():
    assert (
        clean_post_text("@sam I CAN’T  cope... see https://example.org/a_b &amp; #help_me") == "i cant cope see help me"
    )


def test_read_examples_maps_labels_of_kaggle_files(write_csv):
    conditions = ["Anxiety", "Normal", "Depression", "Suicidal", "Stress", "Bipolar", "Personality disorder"]
    kinds = ["not_cyberbullying", "gender", "religion", "other_cyberbullying", "age", "ethnicity"]
    mental_health_rows = [(number, f"a post on {name}", name) for number, name in enumerate(conditions)] + [
        (7, "", "Anxiety")
    ]
    files = [
        write_csv(mental_health_rows, "Combined Data.csv", ["", "statement", "status"]),
        write_csv(
            [("a tweet", kind) for kind in kinds], "cyberbullying_tweets.csv", ["tweet_text", "cyberbullying_type"]
        ),
        write_csv(
            [(2, "one\npost", "suicide"), (3, "another", "non-suicide")], "Suicide_Detection.csv", ["", "text", "class"]
        ),
    ]
    assert [example.label for example in read_examples(files, ParseOptions(), print) if example.text] == [
        *("anxiety", "stress", "bipolar", "personality_disorder"),
        *("gender_bullying", "religion_bullying", "age_bullying", "ethnicity_bullying"),
        *("suicide", "none"),
    ]


@given(st.integers(0, 10_000), st.booleans())
def test_prepare_data_keeps_test_texts_out_of_training(seed, has_test_file):
    # Each post also comes in another spelling, and a swap or a deletion often turns one post into another.
    rows = TRAINING_ROWS[:108] + [(f"{text.upper()}!! @someone", label) for text, label in TRAINING_ROWS[:108]]
    test_examples = build_examples(TRAINING_ROWS[:108:5]) if has_test_file else None
    data = prepare_data(build_examples(rows), test_examples, 80, {"day": ["today"]}, seed)
    held_out = {example.text for example in data.test}
    assert len(held_out) >= 21
    for train_examples in data.train.values():
        texts = [example.text for example in train_examples]
        assert len(set(texts)) == len(texts)
        assert held_out.isdisjoint(texts)


def test_prepare_data_generates_only_from_training_posts():
    rows = [
        (f"first{index} second{index} third{index} fourth{index}", label)
        for index, label in enumerate(["suicide", "none"] * 30)
    ]
    data = prepare_data(build_examples(rows), None, 100, {}, 0)
    generated = [example for example in data.train["full"] if not example.original_text]
    words = [{word for example in part for word in example.text.split()} for part in (generated, data.test)]
    assert generated
    assert words[0].isdisjoint(words[1])


def test_prepare_data_balances_training_set_but_not_test_set():
    rows = [(f"post {index} " + "a b c d e f g h i j k l", "suicide" if index < 50 else "none") for index in range(550)]
    counts = prepare_data(build_examples(rows), None, 60, {}, 0).count_classes()
    assert counts["Test set"] == {"suicide": 10, "none": 100}
    assert counts["After downsampling"] == {"suicide": 40, "none": 60}
    assert 50 < counts["After EDA"]["suicide"] <= counts["After EDA"]["none"] == 60


def test_prepare_data_drops_text_with_two_labels():
    rows = [*TRAINING_ROWS, ("Either way", "stress"), ("either way!", "none")]
    data = prepare_data(build_examples(rows), None, 20, {}, 0)
    assert len(data.distinct_examples) == len(TRAINING_ROWS)


def test_prepare_data_ignores_row_order():
    expected = prepare_data(build_examples(TRAINING_ROWS), None, 20, {}, 0)
    assert prepare_data(build_examples(reversed(TRAINING_ROWS)), None, 20, {}, 0) == expected


def test_prepare_data_rejects_class_smaller_than_fold_count():
    with pytest.raises(AppError, match="Too few: bipolar"):
        prepare_data(build_examples(TRAINING_ROWS[:75]), None, 20, {}, 0)


def test_apply_eda_replaces_inserts_swaps_and_deletes():
    generated = {
        apply_eda("the garden grows", {"garden": ["yard"], "the": ["no"]}, Random(seed)) for seed in range(300)
    }
    assert {"the yard grows", "the garden grows yard", "grows garden the", "the grows"} <= generated
    assert not any("no" in text.split() for text in generated)


def test_read_synonyms_reads_directory_or_zip(tmp_path):
    with pytest.raises(AppError, match="is not WordNet"):
        read_synonyms(tmp_path)
    with zipfile.ZipFile(tmp_path / "wordnet.zip", "w") as archive:
        for name, content in WORDNET_FILES.items():
            (tmp_path / name).write_text(content)
            archive.writestr(f"wordnet/{name}", content)
    expected = {"garden": ["back yard"], "back yard": ["garden"], "plentiful": ["galore"], "galore": ["plentiful"]}
    assert read_synonyms(tmp_path) == read_synonyms(tmp_path / "wordnet.zip") == expected


def test_prepare_command_writes_splits_without_overwriting(run_model_command, write_csv, tmp_path):
    arguments = "prepare", write_csv(TRAINING_ROWS), "--per-class", 20, "--out", tmp_path / "parts"
    totals = run_model_command(*arguments).stdout.splitlines()[-1].replace("|", " ").split()
    assert totals == ["All", "360", "290", "200", "200", "70"]
    test = [json.loads(line) for line in (tmp_path / "parts" / "test.jsonl").read_text().splitlines()]
    assert len({(row["text"], row["label"]) for row in test} & set(TRAINING_ROWS)) == 70
    assert "already holds" in run_model_command(*arguments).stderr
