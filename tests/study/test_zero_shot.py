import pytest

from app.core.errors import AppError
from app.study.zero_shot import parse_answer, run_zero_shot
from tests.explainer.mock_llm import MockResponse, build_completion


@pytest.mark.parametrize(
    ("answer", "expected"),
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
def test_parse_answer_requires_exactly_one_label(answer, expected):
    assert parse_answer(answer) == expected


def test_run_zero_shot_masks_personal_data(llm, tmp_path):
    run_zero_shot(["write to sam@example.org"], tmp_path / "answers.jsonl")
    assert llm.requests[0]["body"]["messages"][-1]["content"] == "write to [email]"


def test_run_zero_shot_resumes_from_saved_answers(llm, tmp_path):
    answers_path = tmp_path / "answers.jsonl"
    llm.response = build_completion("Stress")
    run_zero_shot(["a post"], answers_path)
    llm.response = MockResponse(status=503)
    with pytest.raises(AppError, match="503"):
        run_zero_shot(["a post", "another"], answers_path)
    llm.response = build_completion(None, refusal="No.")
    predictions = run_zero_shot(["a post", "another"], answers_path)
    assert predictions.labels == ["stress", None]
    assert predictions.unmapped_counts == {"refused or cut off": 1}
    assert len(llm.requests) == 3
