"""What classifiers share: labels, class weights and scores."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from hamsi._checks import check_choice, check_number
from hamsi._native import core
from hamsi.data.arrays import refuse_rows
from hamsi.data.examples import Examples
from hamsi.distributed import ProcessGroup
from hamsi.io.contents import Contents, expect
from hamsi.metrics.classification import score_classes
from hamsi.tabular.base import Tabular
from hamsi.training.problem import Parameters
from hamsi.training.report import Report


class Classifier(ClassifierMixin, Tabular[Parameters]):  # type: ignore[misc]
    """The base of every classifier. Subclasses give `decision_function`."""

    class_weight: dict[Any, float] | str | None
    classes_: NDArray[Any]

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Each class's score. With two classes there is one score, which favours the second."""
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of the class with the highest score."""
        scores = self.decision_function(X)
        best: NDArray[np.intp] = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)
        return self.classes_[best]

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
            self.class_shares_,
            self._mean_loss(parameters, examples),
        )
        return replace(report, test=scores)

    def _store_columns(self, contents: Contents) -> Contents:
        contents.put_labels("classes", self.classes_)
        contents.facts["classes_are_strings"] = self.classes_.dtype.kind == "U"
        contents.arrays["class_shares"] = self.class_shares_
        return super()._store_columns(contents)

    def _restore_columns(self, contents: Contents) -> None:
        self.classes_ = contents.labels("classes")
        expect(len(self.classes_) > 1, "it has fewer than two classes")
        if contents.facts.get("classes_are_strings"):
            # NumPy pads every text to the longest, at four bytes a character.
            lengths = [len(str(label)) for label in self.classes_]
            most = max(2**26, 50 * sum(lengths))
            expect(len(lengths) * max(lengths) <= most, "one class's name is far too long")
            self.classes_ = self.classes_.astype(str)
        self.class_shares_ = contents.array("class_shares", np.float64, self.classes_.shape)
        super()._restore_columns(contents)

    def _outputs(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _learn_columns(self, X: Any, y: Any, cluster: ProcessGroup) -> Examples:
        features, y = self._checked_rows(X, y, reset=True)
        # Sorting all rows with their positions would take longer than a pass of the solver.
        labels = _distinct_labels(y)
        cluster.agree("the type of their labels", "numbers" if y.dtype.kind in "biuf" else "text")
        labels = cluster.fold(labels, np.union1d)
        if self.warm_start and not np.array_equal(getattr(self, "classes_", labels), labels):
            raise ValueError(f"cannot warm-start from a fit with other labels: {self.classes_}")
        self.classes_ = labels
        return Examples(features, labels.searchsorted(y).astype(np.int32), np.ones(len(y)))

    def _weighted(self, examples: Examples) -> Examples:
        totals = np.bincount(examples.classes, examples.weights, len(self.classes_)).astype(float)
        totals = examples.cluster.reduce(totals)
        self.class_shares_ = totals / totals.sum()
        if self.class_weight is not None:
            by_class = self._class_weights()
            totals *= by_class
            examples = replace(examples, weights=examples.weights * by_class[examples.classes])
        if np.count_nonzero(totals) < 2:
            raise ValueError(
                "a classifier needs two classes with weight, but the data has only one class"
            )
        return examples

    def _class_weights(self) -> NDArray[np.float64]:
        if not isinstance(self.class_weight, Mapping):
            check_choice(
                "class_weight, unless it is a dict,", self.class_weight, (None, "balanced")
            )
            return 1 / np.where(self.class_shares_ > 0, self.class_shares_, 1)
        labels = self.classes_.tolist()
        # A fold may lack a class, so a stray label is an error only if it could be a mistyped one.
        stray = [label for label in self.class_weight if label not in labels]
        if stray and not set(labels) <= set(self.class_weight):
            raise ValueError(f"class_weight has {stray}, but the labels are {labels}")
        weights = [
            check_number(f"class_weight[{label!r}]", self.class_weight.get(label, 1))
            for label in labels
        ]
        return np.array(weights)

    def _validation_examples(self, training: Examples, X: Any, y: Any) -> Examples:
        examples = self._known_examples(X, y)
        if self.class_weight is None:
            return examples
        return replace(examples, weights=self._class_weights()[examples.classes])

    def _known_examples(self, X: Any, y: Any) -> Examples:
        features, y = self._checked_rows(X, y, reset=False)
        refuse_rows(~np.isin(y, self.classes_), y, "the label {} is not among the training labels")
        return Examples(features, self.classes_.searchsorted(y).astype(np.int32), np.ones(len(y)))


class ProbabilisticClassifier(Classifier[Parameters]):
    """A classifier whose scores are the logarithms of probabilities, up to a constant."""

    def predict_log_proba(self, X: Any) -> NDArray[Any]:
        """The logarithm of each class's probability, in the order of `classes_`."""
        return log_probabilities(self.decision_function(X))

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """Each class's probability, in the order of `classes_`."""
        probabilities: NDArray[Any] = np.exp(self.predict_log_proba(X))
        return probabilities

    def _loss_kind(self) -> core.LossKind:
        return core.LossKind.LOGISTIC if len(self.classes_) == 2 else core.LossKind.SOFTMAX


def log_probabilities(scores: NDArray[Any]) -> NDArray[Any]:
    """The logarithm of softmax, where a row's one score is the second of two classes' lead."""
    table = scores.reshape(len(scores), -1).astype(np.float64)
    both = np.hstack([np.zeros_like(table), table]) if table.shape[1] == 1 else table
    logarithms: NDArray[Any] = log_softmax(both, axis=1)
    return logarithms


def _distinct_labels(y: NDArray[Any]) -> NDArray[Any]:
    if y.dtype.kind not in "biuf":
        check_classification_targets(y)
        return np.array(np.unique(y))
    ascending = np.sort(y)
    labels: NDArray[Any] = ascending[np.append(True, ascending[1:] != ascending[:-1])]
    if y.dtype.kind == "f" and (labels != np.floor(labels)).any():
        check_classification_targets(y)
    return labels
