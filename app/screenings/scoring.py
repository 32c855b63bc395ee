"""Scores a post's text and its report reason, and keeps the more serious verdict. It needs no database."""

from dataclasses import replace
from typing import NamedTuple

from app.classifier.labels import FLAGS, SIGNAL_BY_FLAG, SUICIDE, Lane
from app.classifier.model import Classifier
from app.classifier.verdict import Verdict

_LANES_BY_SEVERITY = (Lane.CLEAR, Lane.UNREADABLE, Lane.REVIEW, Lane.URGENT)


class PostScore(NamedTuple):
    verdict: Verdict
    is_from_report: bool = False


def score_post(model: Classifier, text: str, report_reason: str | None) -> PostScore:
    text_verdict = model.screen(text)
    return merge_verdicts(text_verdict, model.screen(report_reason)) if report_reason else PostScore(text_verdict)


def merge_verdicts(text_verdict: Verdict, reason_verdict: Verdict) -> PostScore:
    """Return the more serious verdict, with the other's flags added. A tie goes to `text_verdict`."""
    if reason_verdict.flag is None:
        return PostScore(text_verdict)
    # A reporter describes someone else, which scores lower than a first-person statement. So both tiers are urgent.
    if reason_verdict.flag == SUICIDE:
        reason_verdict = replace(reason_verdict, lane=Lane.URGENT)
    is_from_report = _compute_severity(reason_verdict) > _compute_severity(text_verdict)
    primary, secondary = (reason_verdict, text_verdict) if is_from_report else (text_verdict, reason_verdict)
    all_flags = {*primary.other_flags, secondary.flag, *secondary.other_flags}
    other_flags = tuple(flag for flag in FLAGS if flag in all_flags and flag != primary.flag)
    signals = primary.signals | {
        signal: max(primary.signals[signal], secondary.signals[signal])
        for signal in map(SIGNAL_BY_FLAG.__getitem__, other_flags)
    }
    merged = replace(primary, other_flags=other_flags, signals=signals, language=text_verdict.language)
    return PostScore(merged, is_from_report)


def _compute_severity(verdict: Verdict) -> tuple[int, bool, bool]:
    lane_rank = _LANES_BY_SEVERITY.index(verdict.lane)
    return lane_rank, verdict.imminent, verdict.flag == SUICIDE
