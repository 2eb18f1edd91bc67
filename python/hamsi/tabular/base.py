"""The base of the estimators whose X has a row of features for each example."""

import math
import warnings
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import validate_data

from hamsi._native.threads import make_team
from hamsi._types import Array, Data, Matrix, PathLike
from hamsi.data.examples import Examples, Schema
from hamsi.data.sparse import check_indices
from hamsi.distributed import SINGLE_PROCESS, ProcessGroup
from hamsi.estimator import Estimator
from hamsi.io.contents import Contents
from hamsi.metrics.scores import Scores
from hamsi.solvers.objective import ModelObjective, Parameters
from hamsi.tabular.features import check_finite
from hamsi.tabular.history import MAX_ROWS, Hashes, RowHistory, hash_examples
from hamsi.tabular.inputs import FEATURE_CHECKS, as_pair, check_examples
from hamsi.tabular.schema import conform, learn_schema, restore_schema, store_schema
from hamsi.training.checkpoints import Checkpoint
from hamsi.training.hold_out import (
    NO_RECORD,
    Given,
    Request,
    Role,
    Roles,
    Selection,
    Split,
    TooFewRowsError,
    hold_out,
    without_learned,
)
from hamsi.training.job import DEFAULT_VALIDATION, Callbacks, Job
from hamsi.training.report import Report
from hamsi.training.settings import LoopSettings
from hamsi.training.train import Problem, train

FEWEST_HELD_OUT = 5  # Fewer rows would choose an epoch by chance.


class Tabular(BaseEstimator, LoopSettings, Estimator[Parameters]):  # type: ignore[misc]
    """A classifier or a regressor for tables. A subclass gives an objective and a problem.

    Attributes:
        schema_: The training table's columns and classes.
        history_: The record of the rows that it has learned from, unless its file had none.
    """

    # With so many rows, early_stopping="auto" holds out some of them.
    _rows_for_early_stopping: ClassVar[float] = math.inf

    schema_: Schema
    history_: RowHistory | None

    def fit(
        self,
        X: Data,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        validation: Data = None,
        X_val: Data = None,
        y_val: ArrayLike | None = None,
        callbacks: Callbacks = None,
        checkpoint: Checkpoint | PathLike | None = None,
        comm: object = None,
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
        with self._job(callbacks, checkpoint, comm) as job:
            request = job.request(validation, X_val, y_val)
            self._adopt(*self._fitted_copy(X, y, sample_weight, request, job))
        return self

    def objective(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """Return the compiled objective that `fit` would minimize on these examples."""
        with self._job() as job:
            cold = replace(job, warm=False)
            model, examples = self._learn_schema(X, y, sample_weight, cold)
            objective = model._objective(examples, cold)
        objective.make_model = lambda found: model._copy_with(parameters_=found, history_=None)
        return objective

    def evaluate(self, X: Data, y: ArrayLike | None = None) -> Report:
        """Return the fit's report, with `test` set to the scores on these examples.

        A classifier gets accuracy, AUC and, if it has probabilities, log loss. Each has a 95%
        interval, and the score of a model that knows only `class_shares_`. A regressor gets RMSE,
        MAE and R2. Rows that the model has learned from are left out and counted. If no others
        remain, that is an error.
        """
        self._check_fitted()
        check_finite((given := self._like_training(X, y)).features)
        hashes, history = self._hashes(given), self._checked_history()
        roles = history.roles(hashes)
        test, notes = without_learned(given, roles, is_complete=history.is_complete)
        if count := int(history.equals_learned(hashes[roles >= Role.TEST]).sum()):
            notes["Duplicates"] = f"{count:,} test rows equal learned ones, as chance explains"
        scores = replace(self._scores(test), left_out=len(given) - len(test))
        return replace(self._report_with(notes), test=scores)

    def mark_seen(self, X: Data, y: ArrayLike | None = None) -> Self:
        """Note that these rows were held out for a test, so that a warm start can keep them so."""
        self._check_fitted()
        if self.history_ is not None:
            hashes = self._hashes(self._like_training(X, y, strict=False))
            self.history_ = self.history_.adding(hashes, Role.TEST)
        return self

    def roles(self, X: Data, y: ArrayLike | None = None) -> Roles:
        """Return the `Role` that each row has had in this model's fits."""
        self._check_fitted()
        return self._roles(self._like_training(X, y, strict=False))

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return self.schema_.width

    @property
    def feature_names_in_(self) -> Array:
        """The features' names. A model has this attribute only if they had any."""
        if self.schema_.names is None:
            raise AttributeError("the features that this model was fitted on had no names")
        return np.array(self.schema_.names, object)

    def __sklearn_tags__(self) -> object:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _objective(self, examples: Examples, job: Job) -> ModelObjective[Parameters]:
        """Return the objective on these checked rows."""

    @abstractmethod
    def _problem(self, split: Split[Examples], job: Job) -> Problem[Parameters]:
        """Return what the loop is to solve."""

    @abstractmethod
    def _mean_loss(self, examples: Examples) -> float:
        """Return the loss that training minimized, on these checked rows."""

    @abstractmethod
    def _scores(self, examples: Examples) -> Scores:
        """Return the test scores on these checked rows."""

    @abstractmethod
    def _store_parameters(self, contents: Contents) -> None:
        """Add the parameters to a file's contents."""

    @abstractmethod
    def _restore_parameters(self, contents: Contents) -> Parameters:
        """Return the parameters that a file holds, once `schema_` is set."""

    def _fitted_copy(
        self, X: Data, y: Data, sample_weight: Data, request: Request | Selection | float, job: Job
    ) -> tuple[Self, Report]:
        """Check the rows, hold some out, build the problem and train on it."""
        model, examples = self._learn_schema(X, y, sample_weight, job)
        split = model._split(examples, request, job)
        if job.checkpoints:
            job.checkpoints.bind(split)
        problem, history = model._problem(split, job), model._history_after(split, job)

        def make_model(parameters: Parameters) -> Any:
            return model._copy_with(parameters_=parameters, history_=history)

        return train(problem, job, make_model, split.description)

    def _learn_schema(self, X: Data, y: Data, weights: Data, job: Job) -> tuple[Self, Examples]:
        """Return a copy of the estimator that knows the table's schema, and the checked rows."""
        if job.warm and self.schema_.names is not None and hasattr(X, "columns"):
            self._check_columns(X)
        rows = check_examples(self, X, y, weights, job.group)
        schema, rows = learn_schema(rows, getattr(self, "class_weight", None))
        if job.warm and not np.array_equal(
            np.array(self.schema_.classes), np.array(schema.classes)
        ):
            raise ValueError(
                f"cannot warm-start from a fit with other labels: {self.schema_.classes}"
            )
        return self._copy_with(schema_=schema), rows

    def _split(
        self, rows: Examples, request: Request | Selection | float, job: Job
    ) -> Split[Examples]:
        chosen = self._select(rows, request, job)
        if chosen is None:
            return Split(rows)
        # Once the rows are divided, an error could no longer name a bad one's place in all of them.
        check_finite(rows.features)
        if isinstance(chosen, Selection):
            return Split.of(rows[chosen.training], rows[chosen.held_out], chosen.method, job.group)
        validation = self._like_training(*as_pair(chosen.data), job.group)
        if validation.labels.shape[1:] != rows.labels.shape[1:]:
            given, needed = validation.labels.shape[1], rows.labels.shape[1]
            raise ValueError(f"the validation rows have {given} targets, not {needed}")
        return Split.given(
            rows, validation, self._roles(validation) if job.warm else None, job.group
        )

    def _select(
        self, examples: Examples, request: Request | Selection | float, job: Job
    ) -> Given | Selection | None:
        """Choose the rows to hold out, if the caller asks for a draw or the estimator wants one."""
        is_unasked = request is None and self.early_stopping == "auto"
        if is_unasked and job.group.total(len(examples)) >= self._rows_for_early_stopping:
            with suppress(TooFewRowsError):
                return self._select(
                    examples, job.fraction(DEFAULT_VALIDATION, FEWEST_HELD_OUT), job
                )
        if request is None or isinstance(request, Given | Selection):
            return request
        roles = self._roles(examples) if job.warm else None
        wanted = job.fraction(request) if isinstance(request, float) else request
        return hold_out(examples, wanted, roles, group=job.group)

    def _history_after(self, split: Split[Examples], job: Job) -> RowHistory:
        history = (self.history_ or RowHistory(is_complete=False)) if job.warm else RowHistory()
        for rows, role in (split.training, Role.TRAINING), (split.validation, job.validation_role):
            if rows is not None:
                hashes = hash_examples(rows, job.team)
                used = hashes if rows.weights.all() else hashes[rows.weights > 0]
                # One row past the limit is enough to show that the record is not whole.
                history = history.adding(job.group.concatenate(used[: MAX_ROWS + 1]), role)
        return history

    def _roles(self, examples: Examples) -> Roles:
        return self._checked_history().roles(self._hashes(examples))

    def _hashes(self, examples: Examples) -> Hashes:
        return hash_examples(examples, make_team(self.n_jobs))

    def _checked_history(self) -> RowHistory:
        """Return the history, with a warning if it lacks rows that the model has learned from."""
        history = self.history_ or RowHistory(is_complete=False)
        if not history.is_complete:
            warnings.warn(NO_RECORD, stacklevel=3)
        return history

    def _features(self, X: Data) -> Matrix:
        """Return the features to predict for, checked against the training table's."""
        self._check_fitted()
        # scikit-learn's checks take longer than predicting one row.
        is_plain = type(X) is np.ndarray and X.dtype in (np.float32, np.float64) and X.size > 0
        if is_plain and X.shape[1:] == (self.schema_.width,) and self.schema_.names is None:
            return X
        return self._check_columns(X, **FEATURE_CHECKS, skip_check_array=False)

    def _check_columns(self, X: Data, skip_check_array: bool = True, **checks: Any) -> Matrix:
        """Check the number and the names of a table's columns against the training table's."""
        model = self
        if isinstance(X, Examples):  # Its reader has already put the columns in the model's order.
            X, model = X.features, self._copy_with(schema_=replace(self.schema_, names=None))
        check_indices(X)
        return validate_data(model, X, reset=False, skip_check_array=skip_check_array, **checks)

    def _like_training(
        self, X: Data, y: Data, group: ProcessGroup = SINGLE_PROCESS, *, strict: bool = True
    ) -> Examples:
        """Check more rows against the training table. Unless `strict`, labels may be unknown."""
        rows = check_examples(self, X, y, None, group)
        if len(rows):
            self._check_columns(X)
        return conform(rows, self.schema_, getattr(self, "class_weight", None), strict=strict)

    def _store(self, seen: bool) -> Contents:
        self._check_fitted()
        store_schema(self.schema_, contents := Contents())
        self._store_parameters(contents)
        if seen and self.history_ is not None:
            self.history_.store(contents)
        return contents

    def _restore(self, contents: Contents) -> None:
        self.schema_ = restore_schema(contents, regression=isinstance(self, RegressorMixin))
        self.parameters_ = self._restore_parameters(contents)
        self.history_ = RowHistory.restore(contents)
