"""Logistic regression and the linear SVM, with the regularization chosen by cross-validation."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC, LinearSVC

from app.classifier.labels import LABELS
from app.study.entries import StudyOptions
from app.study.paper import FOLD_COUNT
from app.study.results import Predictions


def compute_tfidf_features(train_texts: list[str], test_texts: list[str]) -> tuple[Any, Any]:
    vectorizer = TfidfVectorizer(max_features=5000, ngram_range=(1, 2))
    return vectorizer.fit_transform(train_texts), vectorizer.transform(test_texts)


def run_logistic_regression(x_train: Any, y_train: Sequence[str], x_test: Any, options: StudyOptions) -> Predictions:
    solver = "lbfgs" if options.fast_solvers else "saga"
    estimator = LogisticRegression(solver=solver, max_iter=1000, random_state=options.seed)
    grid = {"alpha": [10, 1, 0.1]}  # The paper gives C, which is 1 / alpha.
    model = _fit_grid_search(estimator, grid, "accuracy", x_train, y_train)
    probabilities = np.zeros((x_test.shape[0], len(LABELS)))
    probabilities[:, [LABELS.index(label) for label in model.classes_]] = model.predict_proba(x_test)
    return Predictions.from_probabilities(probabilities)


def run_svm(x_train: Any, y_train: Sequence[str], x_test: Any, options: StudyOptions) -> Predictions:
    if options.fast_solvers:  # The same loss and one-versus-one vote as SVC, without a kernel matrix.
        estimator, parameter = OneVsOneClassifier(LinearSVC(loss="hinge", random_state=options.seed)), "estimator__C"
    else:
        estimator, parameter = SVC(kernel="linear"), "C"
    model = _fit_grid_search(estimator, {parameter: [0.01, 0.1, 1, 10]}, "f1_macro", x_train, y_train)
    return Predictions(model.predict(x_test).tolist())


def _fit_grid_search(
    estimator: Any, grid: dict[str, list[float]], scoring: str, x_train: Any, y_train: Sequence[str]
) -> Any:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # The paper limits the iterations.
        return GridSearchCV(estimator, grid, scoring=scoring, cv=FOLD_COUNT).fit(x_train, np.array(y_train))
