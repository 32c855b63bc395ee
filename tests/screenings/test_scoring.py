from types import SimpleNamespace

import pytest

from app.screenings.active_model import get_base_model
from app.screenings.post_json import get_effective_verdict
from app.screenings.scoring import merge_verdicts, score_post
from testkit.posts import make_verdict
from tests.support.screenings import BENIGN_TEXT


@pytest.mark.parametrize(
    ("text_verdict", "reason_verdict", "expected"),
    [
        (make_verdict("clear"), make_verdict("unreadable"), ("clear", None, (), False)),
        (make_verdict("clear"), make_verdict("review", "suicide"), ("urgent", "suicide", (), True)),
        (make_verdict("unreadable"), make_verdict("review", "stress"), ("review", "stress", (), True)),
        (make_verdict("review", "stress"), make_verdict("review"), ("review", "stress", ("anxiety",), False)),
        (make_verdict("review", "suicide"), make_verdict("urgent", "threat"), ("urgent", "threat", ("suicide",), True)),
        (make_verdict("urgent", "threat"), make_verdict("urgent"), ("urgent", "suicide", ("threat",), True)),
        (make_verdict("urgent"), make_verdict("urgent"), ("urgent", "suicide", (), False)),
        (make_verdict("urgent"), make_verdict("urgent", imminent=True), ("urgent", "suicide", (), True)),
    ],
)
def test_merge_verdicts_keeps_more_serious_verdict_and_all_flags(text_verdict, reason_verdict, expected):
    verdict, is_from_report = merge_verdicts(text_verdict, reason_verdict)
    assert (verdict.lane, verdict.flag, verdict.other_flags, is_from_report) == expected


@pytest.mark.parametrize(
    "reason",
    [
        "He told me he is going to kill himself tonight.",
        "I think this person is about to kill themselves, please help.",
        "She is suicidal and says she will end her life today.",
    ],
)
def test_score_post_makes_third_person_suicide_report_urgent(reason):
    verdict = score_post(get_base_model(), BENIGN_TEXT, reason).verdict
    assert verdict.lane == "urgent"
    assert verdict.flag == "suicide"


def test_get_effective_verdict_prefers_case_and_keeps_model_flag():
    case = SimpleNamespace(lane="urgent", flag="threat", confidence=None, is_imminent=False, other_flags=("stress",))
    verdict = get_effective_verdict(make_verdict("review", "suicide"), is_reported=False, case=case)
    assert (verdict.lane, verdict.flag, verdict.other_flags) == ("urgent", "threat", ("stress", "suicide"))
