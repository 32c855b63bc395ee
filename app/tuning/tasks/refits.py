"""The refit job: fits candidate heads, and compares them with the heads in use."""

import time
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from app.classifier.model import Classifier
from app.core.db import begin_transaction
from app.core.errors import AppError
from app.core.leases import Lease
from app.screenings.active_model import get_active_model, get_base_model
from app.tuning.comparison import ModelComparison, count_flags
from app.tuning.examples import EmbeddedExample, LabeledText, embed_examples, load_bundled_examples
from app.tuning.models import Refit
from app.tuning.queries import list_excluded_sources, sample_cleared_texts
from app.tuning.schemas import TrainingDecision
from app.tuning.service import MAX_REFIT_DECISIONS
from app.tuning.tasks.runs import execute_next_run, release_run
from app.tuning.tasks.training_data import iter_training_decisions

_HOLDOUT_MODULUS = 5
# Embedding is nearly all of a refit's time. These limits keep it under a minute on two cores.
_MAX_DECIDED_CHARACTERS = 1_200_000
_MAX_CLEARED_POSTS, _MAX_CLEARED_CHARACTERS = 1200, 300_000
_MAX_POST_LENGTH = 20_000
# Pairs of `keeps_risk` and `strength`, strongest first. The first that loses no suicide risk is the candidate.
_CANDIDATE_SETTINGS = ((False, 1.0), (True, 1.0), (True, 0.75), (True, 0.5), (True, 0.25))


def run_next_refit() -> bool:
    return execute_next_run(Refit, _execute_refit)


def _execute_refit(refit: Refit, lease: Lease) -> None:
    start = time.monotonic()
    with lease.keep_alive():
        values = _fit_candidate(refit.keeps_risk)
    with begin_transaction() as db:
        release_run(db, refit, lease, is_done=True, seconds=time.monotonic() - start, **values)


def _fit_candidate(must_keep_risk: bool) -> dict[str, Any]:
    """Return the values to store in the Refit row."""
    from app.tuning.fitting import fit_heads, interpolate_heads  # scipy is slow to import, and only this job needs it.

    classifier = get_active_model()
    with begin_transaction() as db:
        excluded_sources = list_excluded_sources(db)
        cleared_posts = [LabeledText(text, None) for text in sample_cleared_texts(db, _MAX_CLEARED_POSTS)]
    train, held_out = _embed_decisions(classifier)
    if not train or not held_out:
        raise AppError("Too few decisions are left to learn from and to compare on.")
    cleared = list(embed_examples(classifier, _limit_characters(cleared_posts, _MAX_CLEARED_CHARACTERS)))
    anchors = list(embed_examples(classifier, load_bundled_examples("anchors")))
    safety = list(embed_examples(classifier, load_bundled_examples("safety")))

    fitted = fit_heads(get_base_model(), classifier, train, cleared[::2], anchors)
    for keeps_risk, strength in _CANDIDATE_SETTINGS[must_keep_risk:]:
        candidate = interpolate_heads(classifier.heads, fitted, strength, keeps_risk=keeps_risk)
        compare = partial(count_flags, current=classifier.heads, candidate=candidate, thresholds=classifier.thresholds)
        comparison = ModelComparison(
            held_out=compare(held_out), safety=compare(safety), cleared=compare(cleared[1::2]).harmless_queued
        )
        if not comparison.blocked_reason:
            break
    return {
        "keeps_risk": keeps_risk,
        "strength": strength,
        "compared_with": classifier.version,
        "excluded_sources": excluded_sources,
        "decision_count": len(train),
        "comparison": comparison.model_dump(),
        "heads": candidate.to_json(),
    }


def _embed_decisions(classifier: Classifier) -> tuple[list[EmbeddedExample], list[EmbeddedExample]]:
    """Return the training examples and the held-out examples.

    A group's split never changes, so no refit is compared with heads that were trained on its held-out posts.
    """
    train: list[LabeledText] = []
    held_out: list[LabeledText] = []
    for decision in _limit_characters(islice(iter_training_decisions(), MAX_REFIT_DECISIONS), _MAX_DECIDED_CHARACTERS):
        split = train if zlib.crc32(str(decision.group_id).encode()) % _HOLDOUT_MODULUS else held_out
        split.append(LabeledText(decision.text, decision.label, decision.flag))
    return list(embed_examples(classifier, train)), list(embed_examples(classifier, held_out))


def _limit_characters[Post: (LabeledText, TrainingDecision)](posts: Iterable[Post], limit: int) -> Iterator[Post]:
    """Yield `posts` until their texts total `limit` characters, skipping any above _MAX_POST_LENGTH."""
    for post in posts:
        if len(post.text) <= _MAX_POST_LENGTH:
            limit -= len(post.text)
            if limit < 0:
                return
            yield post
