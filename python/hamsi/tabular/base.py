"""What estimators on rows of features share: checks, validation data and the fit itself."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import validate_data

from hamsi._checks import check_count, check_number
from hamsi._types import PathLike
from hamsi.data.arrays import as_column, refuse_rows
from hamsi.data.examples import Examples, check_finite
from hamsi.data.sparse import check_indices
from hamsi.data.splits import stratified_rows
from hamsi.distributed import ProcessGroup
from hamsi.estimator import AUTO_FRACTION, Estimator
from hamsi.io import model_files
from hamsi.io.contents import Contents, expect
from hamsi.solvers.objective import Objective
from hamsi.training.checkpoints import Checkpoint
from hamsi.training.job import Callbacks, Job
from hamsi.training.problem import NO_SHARE, Division, Parameters, Problem, first_split

# The core and the predictions find NaN on their own passes over the features, and name its row.
FEATURE_CHECKS: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": False,
}
FEWEST_HELD_OUT = 5  # Fewer rows would choose an epoch by chance.


class Tabular(Estimator[Parameters], BaseEstimator):  # type: ignore[misc]
    """The base of the estimators whose X has a row of features for each example."""

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Any = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        callbacks: Callbacks = None,
        checkpoint: Checkpoint | PathLike | None = None,
        comm: Any = None,
    ) -> Self:
        """Fit the model. After Ctrl-C, it holds the best weights so far.

        Args:
            X: Dense or sparse features. C-ordered arrays and CSR matrices of float32 or float64 are
                read in place.
            y: Labels of any one type, or a regressor's targets.
            sample_weight: A weight for each row. 2 acts as a repeated row, and 0 as a missing one.
            validation: A pair `(X, y)`, a fraction to hold out, or a scikit-learn splitter. `X_val`
                and `y_val` are another way to give the pair.
            callbacks: Each is called with an `EpochEnd` after every epoch, and may return True to
                stop.
            checkpoint: A file to save the fit's state in, and to resume from if it exists.
            comm: An mpi4py communicator. Each of its processes passes its own part of the data, or
                None, and ends with the whole model.
        """
        with self._job(callbacks, comm, checkpoint) as job:
            request = partial(self._validation_request, validation, X_val, y_val, job.cluster)
            self._fit(X, y, sample_weight, request, job)
        return self

    def objective(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """The compiled objective that `fit` would minimize on these examples."""
        model: Self = clone(self)
        job = Job.of(self)
        return model._objective(model._learn_examples(X, y, sample_weight, job.cluster), job)

    def save(self, path: PathLike) -> None:
        """Write the model, its labels, settings and report to one file, for `hamsi.load`."""
        model_files.write(path, self._contents())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None,
        request: Callable[[int], Any],
        job: Job,
    ) -> None:
        """`request` gives what to validate on, for the number of rows."""
        examples = self._learn_examples(X, y, sample_weight, job.cluster)
        division = self._divide(examples, request(examples.count_all()), job.seed)
        problem = self._problem(examples, division, job)
        held_out_here = division.training is not examples
        if problem.warm and held_out_here and examples.fingerprint() not in self._used_data:
            warnings.warn(
                "the earlier fit may have trained on the rows that are now held out, which "
                "flatters the validation errors; give validation data of your own",
                stacklevel=3,
            )
        self._train(problem, job)

    def _learn_examples(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, cluster: ProcessGroup
    ) -> Examples:
        """Check the training data, and take note of its labels and its columns."""
        X, y, own = _with_a_row(X, y, cluster)
        examples = own(self._learn_columns(X, y, cluster))
        if cluster.size > 1:
            cluster.agree("their columns' names", list(getattr(self, "feature_names_in_", [])))
        weights = sample_weights(sample_weight, len(examples))
        if not cluster.any(weights.any()):
            raise ValueError("every weight is zero")
        return self._weighted(replace(examples, weights=weights))

    def _learn_columns(self, X: Any, y: Any, cluster: ProcessGroup) -> Examples:
        """The checked rows, with weights of 1."""
        raise NotImplementedError

    def _weighted(self, examples: Examples) -> Examples:
        """With whatever the estimator adds to the caller's weights."""
        return examples

    def _known_examples(self, X: Any, y: Any) -> Examples:
        """Check more data against the training data."""
        raise NotImplementedError

    def _validation_examples(self, training: Examples, X: Any, y: Any) -> Examples:
        """The caller's validation data, made to measure the loss that is trained on."""
        raise NotImplementedError

    def _objective(self, examples: Examples, job: Job) -> Objective:
        raise NotImplementedError

    def _problem(
        self, given: Examples, division: Division[Examples], job: Job
    ) -> Problem[Parameters]:
        raise NotImplementedError

    def _contents(self) -> Contents:
        return self._to_contents(self._store(self._fitted))

    def _mean_loss(self, parameters: Parameters, examples: Examples) -> float:
        raise NotImplementedError

    def _store(self, parameters: Parameters) -> Contents:
        raise NotImplementedError

    def _store_columns(self, contents: Contents) -> Contents:
        contents.facts["columns"] = self.n_features_in_
        if hasattr(self, "feature_names_in_"):
            contents.put_labels("column_names", self.feature_names_in_)
        return contents

    def _restore_columns(self, contents: Contents) -> None:
        self.n_features_in_ = check_count("columns", contents.facts["columns"])
        if "column_names.json" in contents.arrays:
            self.feature_names_in_ = contents.labels("column_names")
            fits = len(self.feature_names_in_) == self.n_features_in_
            expect(fits, "its column_names do not match its columns")

    def _features(self, X: Any) -> Any:
        # scikit-learn's checks take longer than predicting one row.
        plain = type(X) is np.ndarray and X.dtype in (np.float32, np.float64) and X.size > 0
        if (
            plain
            and X.shape[1:] == (self.n_features_in_,)
            and not hasattr(self, "feature_names_in_")
        ):
            return X
        check_indices(X)
        return validate_data(self, X, reset=False, **FEATURE_CHECKS)

    def _checked_rows(self, X: Any, y: Any, *, reset: bool, **options: Any) -> tuple[Any, Any]:
        """C-ordered or CSR features, and y. A warm start holds them to the earlier fit's names."""
        check_indices(X)
        answers = np.asarray(y)
        if answers.dtype.kind == "f" and answers.ndim:
            finite = np.isfinite(answers).all(axis=tuple(range(1, answers.ndim)))
            refuse_rows(~finite, answers, "y holds NaN or infinity: {}")
        labelled = answers is y and answers.dtype.kind in "biuf" and not options
        if reset and labelled and self._is_plain(X) and answers.shape == X.shape[:1]:
            self.n_features_in_ = X.shape[1]
            return X, y
        named = hasattr(self, "feature_names_in_") and hasattr(X, "columns")
        reset = reset and not (self.warm_start and named)
        checked: tuple[Any, Any] = validate_data(
            self, X, y, reset=reset, order="C", **options, **FEATURE_CHECKS
        )
        return checked

    def _is_plain(self, X: Any) -> bool:
        """Whether scikit-learn's checks, as slow as a small fit, would leave X as it is."""
        dense = type(X) is np.ndarray and X.flags.c_contiguous
        return (
            (dense or type(X) in (sparse.csr_matrix, sparse.csr_array))
            and X.dtype in (np.float32, np.float64)
            and X.ndim == 2
            and 0 not in X.shape
            and not hasattr(self, "feature_names_in_")
        )

    def _divide(self, examples: Examples, request: Any, seed: int) -> Division[Examples]:
        """Apply a request for validation data: None, a fraction, a splitter, or `(X, y)`."""
        if request is None:
            return Division(examples)
        # Once the rows are divided, an error could no longer name a bad one's place in all of them.
        check_finite(examples.features)
        cluster = examples.cluster
        if isinstance(request, Real):
            fraction = check_number("validation", request, positive=True, below=1)
            chosen = stratified_rows(examples.classes, fraction, seed)
            if (
                request is AUTO_FRACTION
                and cluster.total(int(np.count_nonzero(examples.weights[chosen]))) < FEWEST_HELD_OUT
            ):
                return Division(examples)
            training, held_out = examples[~chosen], examples[chosen]
            by = "class" if examples.targets is None else "chance"
            origin = f"held out of the training data, by {by}"
        elif hasattr(request, "get_n_splits"):
            parts = first_split(request, examples.features, examples.classes)
            training, held_out = (examples[rows] for rows in parts)
            origin = f"held out of the training data by {type(request).__name__}"
        elif request is NO_SHARE or (isinstance(request, tuple | list) and len(request) == 2):
            pair: Any = (None, None) if request is NO_SHARE else request
            X, y, own = _with_a_row(pair[0], pair[1], cluster)
            training, held_out = examples, own(self._validation_examples(examples, X, y))
            origin = "given by the caller"
        else:
            raise TypeError("validation must be a pair (X, y), a fraction or a splitter")
        if not cluster.any(held_out.weights.any()):
            raise ValueError(
                f"{examples.count_all()} rows are too few to hold out any for validation"
            )
        return Division(training, held_out, f"{held_out.count_all():,} validation rows, {origin}")


def _with_a_row(
    X: Any, y: Any, cluster: ProcessGroup
) -> tuple[Any, Any, Callable[[Examples], Examples]]:
    """Lend a row to any process that has none, so that all can check their data and learn its form.

    The function that comes with them turns the checked rows into this process's share.
    """
    if cluster.size == 1:
        return X, y, lambda examples: examples
    empty = X is None or (X.shape[0] if hasattr(X, "shape") else len(X)) == 0
    if cluster.any(empty):
        row = (
            None
            if empty
            else tuple(
                _safe_indexing(it.tocsr() if hasattr(it, "tocsr") else it, [0]) for it in (X, y)
            )
        )
        if (lent := cluster.fold(row, lambda first, other: first or other)) is None:
            raise ValueError("no process has any rows")
        X, y = lent if empty else (X, y)
    return X, y, lambda examples: (examples[np.arange(0)] if empty else examples).pooled(cluster)


def sample_weights(given: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    """A checked copy of the weights, which are 1 if none are given."""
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
    return weights
