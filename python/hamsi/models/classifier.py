"""What classifiers share: labels, weights, validation data and scores."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from hamsi._checks import check_count, check_number
from hamsi.data.arrays import as_column, refuse_rows
from hamsi.data.examples import Examples
from hamsi.models.base import Estimator, Parameters
from hamsi.models.class_scores import score_classes
from hamsi.storage.contents import Contents, expect
from hamsi.training.report import Report

# The core and the predictions find NaN on their own passes over the features, and name its row.
_FEATURE_CHECKS: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": False,
}


@dataclass(frozen=True)
class Division:
    """The examples to fit and those to validate on, with a description of the latter."""

    training: Examples
    validation: Examples | None = None
    description: str = ""


class Classifier(ClassifierMixin, Estimator[Parameters]):  # type: ignore[misc]
    """The base of every classifier. Subclasses give `decision_function` and `_mean_loss`."""

    class_weight: dict[Any, float] | str | None
    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Each class's score. With two classes there is one score, which favours the second."""
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of the class with the highest score."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def evaluate(self, X: Any, y: ArrayLike) -> Report:
        """The fit's report, with `test` set to the scores on these examples.

        They are accuracy, AUC and, if the model has `predict_log_proba`, log loss. Each has a 95%
        interval, and the score of a model that knows only `class_shares_`.

        The training and validation examples are refused, since they helped to choose the model.
        """
        parameters = self._fitted
        examples = self._known_examples(X, y)
        report = self._report_for_testing(examples.fingerprint())
        scores = score_classes(
            examples.classes,
            self.decision_function(X),
            self.predict_log_proba(X) if hasattr(self, "predict_log_proba") else None,
            getattr(self, "class_shares_", None),
            self._mean_loss(parameters, examples),
        )
        return replace(report, test=scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _mean_loss(self, parameters: Parameters, examples: Examples) -> float:
        raise NotImplementedError

    def _with_labels_and_columns(self, contents: Contents) -> Contents:
        contents.put_labels("classes", self.classes_)
        contents.facts["columns"] = self.n_features_in_
        if hasattr(self, "class_shares_"):
            contents.arrays["class_shares"] = self.class_shares_
        if hasattr(self, "feature_names_in_"):
            contents.put_labels("column_names", self.feature_names_in_)
        return contents

    def _restore_labels_and_columns(self, contents: Contents) -> None:
        self.classes_ = contents.labels("classes")
        self.n_features_in_ = check_count("columns", contents.facts["columns"])
        expect(len(self.classes_) > 1, "it has fewer than two classes")
        if "class_shares" in contents.arrays:
            self.class_shares_ = contents.array("class_shares", np.float64, self.classes_.shape)
        if "column_names.json" in contents.arrays:
            self.feature_names_in_ = contents.labels("column_names")

    def _features(self, X: Any) -> Any:
        return validate_data(self, X, reset=False, **_FEATURE_CHECKS)

    def _learn_examples(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Examples:
        """Check the training data, and take note of its labels and its columns."""
        features, y = validate_data(self, X, y, order="C", **_FEATURE_CHECKS)
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        weights = _sample_weights(sample_weight, len(y))
        self.class_shares_ = np.bincount(classes, weights) / weights.sum()
        if self.class_weight is not None:
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weights
            )
            weights *= _sample_weights(by_class, len(by_class))[classes]
        if np.count_nonzero(np.bincount(classes, weights)) < 2:
            raise ValueError(
                "a classifier needs two classes with weight, but the data has only one class"
            )
        return Examples(features, classes.astype(np.int32), weights)

    def _known_examples(self, X: Any, y: Any) -> Examples:
        features, y = validate_data(self, X, y, reset=False, order="C", **_FEATURE_CHECKS)
        refuse_rows(~np.isin(y, self.classes_), y, "the label {} is not among the training labels")
        return Examples(features, self.classes_.searchsorted(y).astype(np.int32), np.ones(len(y)))

    def _divide(self, examples: Examples, request: Any, seed: int) -> Division:
        """Apply a request for validation data: None, a fraction, a splitter, or `(X, y)`."""
        if request is None:
            return Division(examples)
        if isinstance(request, Real):
            fraction = check_number("validation", request, positive=True, below=1)
            chosen = _stratified_rows(examples.classes, fraction, seed)
            training, held_out = examples[~chosen], examples[chosen]
            origin = "held out of the training data, by class"
        elif hasattr(request, "get_n_splits"):
            parts = next(request.split(examples.features, examples.classes))
            training, held_out = (examples[rows] for rows in parts)
            origin = f"held out of the training data by {type(request).__name__}"
        elif isinstance(request, tuple | list) and len(request) == 2:
            training, held_out = examples, self._known_examples(*request)
            origin = "given by the caller"
        else:
            raise TypeError("validation must be a pair (X, y), a fraction or a splitter")
        if not held_out.weights.any():
            raise ValueError(f"{len(examples)} rows are too few to hold out any for validation")
        return Division(training, held_out, f"{len(held_out):,} validation rows, {origin}")


def _sample_weights(given: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    if given is None:
        return np.ones(rows)
    weights = as_column(
        np.full(rows, given) if isinstance(given, Real) else given, "weight"
    ).astype(float)
    if len(weights) != rows:
        raise ValueError(f"there are {len(weights)} weights for {rows} rows")
    refuse_rows(
        ~np.isfinite(weights) | (weights < 0), weights, "the weight {} is negative or not finite"
    )
    if not weights.any():
        raise ValueError("every weight is zero")
    return weights


def _stratified_rows(classes: NDArray[np.int32], fraction: float, seed: int) -> NDArray[np.bool_]:
    """A fraction of each class. Unlike scikit-learn's split, it leaves a rare class to training."""
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    counts = np.bincount(classes)
    place_in_class = np.arange(len(classes)) - (counts.cumsum() - counts)[classes[order]]
    chosen = np.zeros(len(classes), bool)
    chosen[order] = (
        place_in_class < np.minimum(np.rint(counts * fraction), counts - 1)[classes[order]]
    )
    return chosen
