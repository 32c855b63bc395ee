"""Fits the n-gram model, and blends it with the encoder's outputs into calibrated class logits."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from app.classifier.heads import FloatArray, Heads, compute_softmax
from app.classifier.labels import LABELS
from app.classifier.ngrams import EMPTY_NGRAM_MODEL, NgramModel, count_ngrams
from app.classifier.windows import Window
from app.training.metrics import compute_ratio

_BUCKET_COUNT = 2**18
# The L2 penalty on the blend's distance from the identity. Scaling a feature up weakens its penalty.
_BLEND_PENALTY = 20
_NGRAM_SCALE, _BIAS_SCALE = 5, 10


def fit_ngram_model(posts: Sequence[Sequence[Window]], labels: Sequence[str], weights: Sequence[float]) -> NgramModel:
    """Fit one SVM for each label. Its outputs are margins, which `fit_class_blend` turns into logits."""
    if len(set(labels)) < 2:
        return EMPTY_NGRAM_MODEL
    buckets, frequencies = zip(*(count_ngrams(windows, _BUCKET_COUNT) for windows in posts), strict=True)
    row_offsets = np.cumsum([0, *map(len, buckets)])
    shape = len(posts), _BUCKET_COUNT
    matrix = sparse.csr_matrix((np.concatenate(frequencies), np.concatenate(buckets), row_offsets), shape)
    tfidf = TfidfTransformer().fit(matrix)
    tfidf.idf_ = tfidf.idf_ * (matrix.getnnz(axis=0) > 1)  # An n-gram that occurs once cannot generalize.
    features = tfidf.transform(matrix)
    table = np.zeros((_BUCKET_COUNT, 1 + len(LABELS)))
    table[:, 0] = tfidf.idf_
    for label in set(labels):
        y_true = np.array(labels) == label
        svm = LinearSVC(C=0.4, tol=0.01, dual=True, random_state=0, class_weight={True: 0.1 / y_true.mean()})
        table[:, 1 + LABELS.index(label)] = svm.fit(features, y_true, weights).coef_[0]
    return NgramModel(table)


def compute_prior_weights(labels: Sequence[str], class_priors: Mapping[str, float]) -> FloatArray:
    """Return row weights that sum to 1 and give each label its frequency in `class_priors`, or else in `labels`."""
    counts = Counter(labels)
    weights = np.array([class_priors.get(label, counts[label]) / counts[label] for label in labels], dtype=float)
    return compute_ratio(weights, weights.sum())


def fit_class_blend(
    heads: Heads,
    ngram_model: NgramModel,
    mean_embeddings: FloatArray,
    ngram_offsets: FloatArray,
    labels: Sequence[str],
    row_weights: FloatArray,
) -> tuple[Heads, NgramModel]:
    """Make each class logit the linear blend of all outputs and n-gram offsets that maximizes the likelihood.

    The arrays have one row for each of `labels`. The blend is linear, so it folds into the weights of both models.
    """
    outputs = mean_embeddings @ heads.weights.T + heads.bias
    features = np.column_stack([outputs, ngram_offsets * _NGRAM_SCALE, np.full(len(labels), _BIAS_SCALE)])
    identity = np.eye(len(LABELS), features.shape[1])
    y_true = np.eye(len(LABELS))[[LABELS.index(label) for label in labels]]
    row_weights = row_weights / row_weights.mean()

    def compute_loss(delta: FloatArray) -> tuple[float, FloatArray]:
        probabilities = compute_softmax(features @ (identity + delta.reshape(identity.shape)).T)
        cross_entropy = -row_weights @ np.log((probabilities * y_true).sum(axis=1) + 1e-12)
        gradient = ((probabilities - y_true) * row_weights[:, None]).T @ features
        return cross_entropy + _BLEND_PENALTY * delta @ delta / 2, gradient.ravel() + _BLEND_PENALTY * delta

    result = minimize(compute_loss, np.zeros(identity.size), jac=True, method="L-BFGS-B")
    output_count = len(heads.outputs)
    output_blend, ngram_blend, intercept = np.split(identity + result.x.reshape(identity.shape), [output_count, -1], 1)
    output_blend = np.vstack([output_blend, np.eye(output_count)[len(LABELS) :]])
    bias = output_blend @ heads.bias + np.pad(intercept[:, 0] * _BIAS_SCALE, (0, len(heads.signals)))
    table = np.column_stack([ngram_model.table[:, 0], ngram_model.table[:, 1:] @ ngram_blend.T * _NGRAM_SCALE])
    return replace(heads, weights=output_blend @ heads.weights, bias=bias), NgramModel(table)
