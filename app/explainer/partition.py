"""The shap library's Partition explainer, applied to words. Import this module lazily: shap takes seconds to load."""

from collections.abc import Callable

import numpy as np
import shap
from numpy.typing import NDArray

from app.classifier.heads import FloatArray

_EVALUATION_BATCH_SIZE = 16


class _IdentityMasker(shap.maskers.Masker):  # type: ignore[misc]
    """Passes each mask to the scoring function unchanged."""

    immutable_outputs = True

    def __init__(self, tree: FloatArray) -> None:
        self.clustering = tree
        self.shape = (1, len(tree) + 1)

    def __call__(self, mask: NDArray[np.bool_], _words: object) -> tuple[NDArray[np.bool_]]:
        return (np.array([mask]),)


def compute_shap_values(
    score_masks: Callable[[NDArray[np.bool_]], FloatArray], tree: FloatArray, max_evaluations: int, *, is_isolated: bool
) -> FloatArray:
    """Return a value for each leaf of `tree`. Their sum is the score of all the words less the score of none.

    `score_masks` takes one row for each evaluation, true for the words to keep. A branch is scored with and without
    its siblings or, if `is_isolated`, only without them, so that each mask keeps one contiguous span.
    """
    values: FloatArray = shap.PartitionExplainer(score_masks, _IdentityMasker(tree)).explain_row(
        np.arange(len(tree) + 1),
        fixed_context=0 if is_isolated else None,
        max_evals=max_evaluations,
        batch_size=_EVALUATION_BATCH_SIZE,
        main_effects=False,
        error_bounds=False,
        outputs=None,
        silent=True,
    )["values"]
    return values
