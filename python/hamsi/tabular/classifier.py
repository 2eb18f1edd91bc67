"""What classifiers add to a model for tables: labels, probabilities and their test scores."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from hamsi._native import core
from hamsi._types import Array, Data, Doubles, Vector
from hamsi.data.examples import Examples, Schema
from hamsi.metrics.classification import score_classes
from hamsi.metrics.scores import Scores


class Classifier(ClassifierMixin):  # type: ignore[misc]
    """The methods of every classifier, which follow from the outputs of a `Tabular` model."""

    schema_: Schema
    _raw_outputs: Callable[[Data], Vector]
    _mean_loss: Callable[[Examples], float]

    def decision_function(self, X: Data) -> Vector:
        """Return each class's score. With two classes there is one, which favours the second."""
        scores = self._raw_outputs(X)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Data) -> Array:
        """Return the label of the class with the highest score."""
        scores = self.decision_function(X)
        labels: Array = self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)
        ]
        return labels

    @property
    def classes_(self) -> Array:
        """The distinct labels, in ascending order."""
        assert self.schema_.classes is not None
        return self.schema_.classes

    @property
    def class_shares_(self) -> Doubles:
        """Each class's share of the training rows' weights."""
        assert self.schema_.class_shares is not None
        return self.schema_.class_shares

    def _scores(self, examples: Examples) -> Scores:
        decisions = self.decision_function(examples)
        logarithms = log_probabilities(decisions) if hasattr(self, "predict_proba") else None
        loss = self._mean_loss(examples)
        return score_classes(examples.labels, decisions, logarithms, self.class_shares_, loss)


class ProbabilisticClassifier(Classifier):
    """A classifier whose scores are the logarithms of probabilities, up to a constant."""

    def predict_log_proba(self, X: Data) -> Doubles:
        """Return the logarithm of each class's probability, in the order of `classes_`."""
        return log_probabilities(self.decision_function(X))

    def predict_proba(self, X: Data) -> Doubles:
        """Return each class's probability, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def _loss_kind(self) -> core.LossKind:
        return core.LossKind.LOGISTIC if len(self.classes_) == 2 else core.LossKind.SOFTMAX


def log_probabilities(scores: Vector) -> Doubles:
    """Return the logarithm of softmax. A row's one score is the second of two classes' lead."""
    table = scores.reshape(len(scores), -1).astype(np.float64)
    both = np.hstack([np.zeros_like(table), table]) if table.shape[1] == 1 else table
    logarithms: Doubles = log_softmax(both, axis=1)
    return logarithms
