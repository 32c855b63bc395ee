"""Verdicts and highlights for tests that need no model."""

from app.classifier.labels import LABELS, SIGNAL_BY_FLAG, SIGNALS, URGENT_FLAGS, Lane
from app.classifier.verdict import Verdict


def build_verdict(flag="suicide", *, lane=None, confidence=0.93, signals=None, **fields):
    label = flag if flag in LABELS else "none"
    scores = {name: float(name == label) for name in LABELS}
    flag_signal = {SIGNAL_BY_FLAG[flag]: confidence} if flag in SIGNAL_BY_FLAG else {}
    signals = dict.fromkeys(SIGNALS, 0.01) | flag_signal | (signals or {})
    lane = lane or (Lane.URGENT if flag in URGENT_FLAGS else Lane.REVIEW if flag else Lane.CLEAR)
    return Verdict(label, scores, signals, lane, flag, confidence if flag else None, **fields)


def build_highlight(text, phrase, weight=1.0):
    start = text.index(phrase)
    return {"start": start, "end": start + len(phrase), "weight": weight}
