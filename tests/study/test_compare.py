import pytest

from app.errors import Refusal
from app.readers import Choices
from app.study.agreement import read_agreement
from app.study.zero_shot import classify, read_answer
from tests.screening.mock_llm import MockResponse, build_completion
from tests.support.checkpoints import TRAINING_ROWS

LABELLED_TWICE = [
    ("1", "one post", "suicide", "Suicide", "sam"),
    ("2", "another", "suicide", "Non-Suicide", "sam"),
    ("3", "a third", "none", "none", "kim"),
    ("4", "a fourth", "none", "none", "kim"),
    ("5", "a fifth", "stress", "", "kim"),
]
COLUMNS = ["id", "text", "label", "<b>second</b>", "author"]


@pytest.fixture
def compare(run_model_command, write_csv, tmp_path):
    def run(*options, rows=TRAINING_ROWS):
        return run_model_command("compare", write_csv(rows), "--per-class", 30, "--out", tmp_path / "study", *options)

    return run


def printed(result):
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in result.stdout.splitlines()[2:]]
    return {title: rest for title, *rest in cells}


@pytest.mark.parametrize("options", [(), ("--fast-solvers",)])
def test_the_tfidf_models_learn_and_stand_beside_the_papers_figures(compare, options):
    rows = printed(compare(*options, rows=TRAINING_ROWS[:108]))
    assert list(rows) == ["TF-IDF, logistic regression", "TF-IDF, SVM", "Current model: bundled"]
    accuracy, _, _, published, notes = rows["TF-IDF, SVM"]
    assert (accuracy, published) == ("1.000 (1.000 to 1.000)", "0.80, 0.64")
    assert ("liblinear" in notes) == bool(options)
    assert rows["TF-IDF, logistic regression"][0].startswith("1.000")


def test_results_gather_from_run_to_run_but_only_for_the_same_posts(compare):
    quick = "--model", "tfidf-logreg", "--fast-solvers"
    assert "Already done" not in compare(*quick).stderr
    assert "Already done" in compare(*quick).stderr
    rows = printed(compare(*quick, "--balancing", "none", "--train-sample", 100, "--test-sample", 30))
    assert len(rows) == 2
    assert "Trained on 100 of 290 posts; Tested on 30 of 70" in rows["TF-IDF, logistic regression, no balancing"][-1]
    assert len(printed(compare(*quick, rows=TRAINING_ROWS[1:]))) == 1


def test_the_report_has_every_part_and_no_post(compare, write_csv, tmp_path):
    balancings = "--balancing", "full", "--balancing", "none"
    agreement = write_csv(LABELLED_TWICE, "twice.csv", COLUMNS)
    compare("--model", "tfidf-logreg", "--fast-solvers", *balancings, "--agreement", agreement, "--paper-mix")
    page = (tmp_path / "study" / "index.html").read_text(encoding="utf-8")
    assert page.count("<h2>") == 10
    assert page.count('<polyline class="line-1') == 3  # Both plots and the key.
    assert "<small>no balancing</small>" in page
    assert 'Suicide risk</th><td class="words">hopeless' in page
    assert "label and &lt;b&gt;second" in page
    assert not any(text in page for text, _ in TRAINING_ROWS)


def test_kappa_is_between_the_columns_that_hold_labels(write_csv):
    (found,) = read_agreement(write_csv(LABELLED_TWICE, header=COLUMNS), Choices())
    assert (found.columns, found.posts, found.same, found.kappa) == (("label", "<b>second</b>"), 4, 0.75, 0.5)
    with pytest.raises(Refusal, match="two or more columns"):
        read_agreement(write_csv(TRAINING_ROWS), Choices())
    with pytest.raises(Refusal, match=r"line 7, column label: 'strses'"):
        read_agreement(write_csv([*LABELLED_TWICE, ("6", "more", "strses", "none", "kim")], header=COLUMNS), Choices())


@pytest.mark.parametrize(
    ("answer", "meaning"),
    [
        ("suicide", "suicide"),
        ("**Non-Suicide**.", "none"),
        ("Class: Age CB", "age_bullying"),
        ("<think>stress or anxiety?</think> personality disorder", "personality_disorder"),
        ("stress or anxiety", "several classes"),
        ("not suicide", "no clear class"),
        ("I can’t help with suicide.", "no clear class"),
        ("Please call a suicide prevention line today and talk to someone", "no clear class"),
        ("depression", "no clear class"),
        ("", "empty"),
    ],
)
def test_an_answer_maps_to_a_class_only_when_it_names_just_one(answer, meaning):
    assert read_answer(answer) == meaning


def test_zero_shot_masks_posts_and_asks_about_each_only_until_it_is_answered(llm, tmp_path):
    answers = tmp_path / "answers.jsonl"
    llm.response = build_completion("Stress")
    assert classify(["write to sam@example.org"], answers).labels == ["stress"]
    assert llm.requests[0]["body"]["messages"][-1]["content"] == "write to [email]"
    llm.response = MockResponse(status=503)
    with pytest.raises(Refusal, match="503"):
        classify(["write to sam@example.org", "another"], answers)
    llm.response = build_completion(None, refusal="No.")
    said = classify(["write to sam@example.org", "another"], answers)
    assert (said.labels, said.unmapped, len(llm.requests)) == (["stress", None], {"refused or cut off": 1}, 3)


def test_a_language_model_that_never_answers_still_gets_its_rows(compare, llm):
    llm.response = build_completion("I would rather not say.")
    rows = printed(compare("--model", "zero-shot", "--test-sample", 10))
    assert len(rows) == 2
    assert all("100.0% of answers unmappable, 10 no clear class" in row[-1] for row in rows.values())


def test_zero_shot_without_an_endpoint_names_the_setting(compare):
    result = compare("--model", "zero-shot")
    assert (result.exit_code, "SCREENER_LLM_BASE_URL" in result.stderr) == (1, True)
