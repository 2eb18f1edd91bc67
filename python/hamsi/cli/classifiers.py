"""The part of the commands that is particular to tables of features and their models."""

import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import hamsi
from hamsi.cli.fitting import Parts, Sources, changed_flags, given, refuse_flags
from hamsi.cli.reading import name_or_position

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hamsi.data.labelled import Labelled, Schema
    from hamsi.data.reading.labelled import Layout
    from hamsi.distributed import ProcessGroup

REGRESSOR = "mlp-regressor"
ESTIMATORS = {
    "svm": "LinearSVM",
    "softmax": "SoftmaxRegression",
    "mlp": "MLPClassifier",
    REGRESSOR: "MLPRegressor",
}
_ONLY_FOR = {
    flag: kinds
    for flags, kinds in [
        (["--loss"], ["svm"]),
        (["--intercept", "--no-intercept"], ["svm", "softmax"]),
        (["--class-weight", "--prepare", "--categorical"], ["svm", "softmax", "mlp"]),
        (["--hidden", "--drop-rate", "--input-drop-rate", "--batch-size"], ["mlp", REGRESSOR]),
    ]
    for flag in flags
}


@Parameter(name="*", group=Group.create_ordered("Classifiers"))
@dataclass(frozen=True, kw_only=True)
class Classification:
    """The options of `hamsi fit` for a classifier.

    Args:
        alpha: The strength of the penalty. The default is 0.0001, or for a network 0.00001.
        loss: The SVM's loss. The default is the hinge.
        fit_intercept: Whether to fit an intercept, as is the default.
        class_weight: Whether each class counts the same, however many rows it has, or each row.
        hidden: The sizes of a network's hidden layers. The default is 256,128.
        drop_rate: The share of hidden units that each step drops, not keeps. The default is 0.2.
        input_drop_rate: The same for the features. The default is 0.
        batch_size: The rows in each of a network's steps. The default is 128.
        prepare: Standardize numbers, fill blanks and encode text, in the model. By default that
            is done if DATA has blanks or text.
        categorical: A column of categories that look like numbers. Repeat the option for more.
    """

    alpha: float | None = None
    loss: Literal["hinge", "squared-hinge"] | None = None
    fit_intercept: Annotated[bool | None, Parameter(name="--intercept")] = None
    class_weight: Literal["balanced", "none"] | None = None
    hidden: str | None = None
    drop_rate: float | None = None
    input_drop_rate: float | None = None
    batch_size: int | None = None
    prepare: bool | None = None
    categorical: Annotated[tuple[str, ...], Parameter(negative="", show_default=False)] = ()

    def estimator(self, name: str, earlier: Any | None) -> Any:
        """A new model of the kind that `--model` names, or the earlier one, with these settings."""
        if earlier is None:
            model = getattr(hamsi, ESTIMATORS[name])()
        elif self.prepare is not None or self.categorical:
            raise ValueError("a warm start keeps its columns: drop --prepare and --categorical")
        else:
            model = getattr(earlier, "classifier", earlier)
        settings = given(self)
        for about_the_file in ("prepare", "categorical"):
            settings.pop(about_the_file, None)
        refuse_flags(
            name, [it for it in changed_flags(self) if name not in _ONLY_FOR.get(it, [name])]
        )
        if self.hidden is not None:
            settings["hidden_layer_sizes"] = _layer_sizes(settings.pop("hidden"))
        if self.loss is not None:
            settings["loss"] = self.loss.replace("-", "_")
        if self.class_weight == "none":
            settings["class_weight"] = None
        return model.set_params(**settings)

    def preparing(self, name: str, layout: "Layout") -> "Layout":
        """The layout, with what these options say about the columns."""
        if name == REGRESSOR:
            return replace(layout, prepare=False, regression=True)
        if self.prepare is False and self.categorical:
            raise ValueError("--categorical cannot go with --no-prepare")
        chosen = [name_or_position(each) for each in self.categorical]
        return replace(layout, prepare=self.prepare, categorical=chosen)


def suited_to(parts: Parts, classifier: Any, earlier: Any | None) -> Any:
    """The classifier, inside a `TableClassifier` if its data needs one."""
    if parts.categorical is None:
        return classifier
    return earlier or hamsi.TableClassifier(classifier, categorical=parts.categorical)


def trained_part(model: Any) -> Any:
    """The fitted classifier inside a `TableClassifier`, or any other model itself."""
    return getattr(model, "classifier_", model)


def kind_of(model: Any) -> str:
    """The `--model` that fits such a model."""
    kinds = {estimator: name for name, estimator in ESTIMATORS.items()}
    return kinds.get(type(trained_part(model)).__name__, "factorization")


def read(
    layout: "Layout", earlier: Any | None, sources: Sources, readers: "ProcessGroup | None"
) -> Parts:
    """Read and split the rows. All files get one order of columns: the earlier model's, if any.

    `readers` are the processes that each read a file of their own, if they do.
    """
    from hamsi.data.labelled import Schema
    from hamsi.data.reading.labelled import read_labelled

    whole = read_labelled(sources.data, layout, None if earlier is None else Schema.of(earlier))
    schema, description = whole.schema, str(whole)
    if readers is not None:
        whole, schema = _like_the_others(whole, sources.data, layout, readers)
        description = f"{readers.total(len(whole)):,} rows from {readers.size} files"
    validation, test = (
        read_labelled(part, layout, schema) if isinstance(part, Path) else None
        for part in (sources.validation, sources.test)
    )
    if earlier is not None and float in (type(sources.validation), type(sources.test)):
        warnings.warn(
            "the earlier model may have trained on the rows that are now held out, "
            "which flatters their scores; hold out a file",
            stacklevel=1,
        )
    training = whole
    if isinstance(sources.test, float):
        training, test = whole.split(sources.test, sources.seed)
    return Parts(
        (training.features, training.labels),
        sources.validation if validation is None else (validation.features, validation.labels),
        None if test is None else (test.features, test.labels),
        description,
        schema.names,
        schema.categorical,
    )


def _like_the_others(
    own: "Labelled", path: Path, layout: "Layout", readers: "ProcessGroup"
) -> "tuple[Labelled, Schema]":
    """One file may lack the index 0, the last column, a class or a blank that another has."""
    import numpy as np
    from scipy.sparse import issparse

    from hamsi.data.reading.labelled import read_labelled

    sparse, categorical = issparse(own.features), own.schema.categorical
    found = sparse and own.names is not None, categorical is not None, set(categorical or ())
    zero_based, prepare = readers.any(found[0]), readers.any(found[1])
    anywhere = readers.fold(found[2], set.union)
    # Read as numbers, the categories 007 and 7 would be one.
    if (zero_based, prepare, anywhere) != found:
        like = replace(layout, zero_based=zero_based, prepare=prepare, categorical=sorted(anywhere))
        own = read_labelled(path, like)
    schema = max(readers.allgather(own.schema), key=lambda each: each.width)
    if sparse:
        own.features.resize(len(own), schema.width)
    else:
        readers.agree("their columns", own.names or own.schema.width)
    if schema.classes is not None:
        readers.agree(
            "the type of their labels", "numbers" if own.labels.dtype.kind in "biuf" else "text"
        )
        schema = replace(schema, classes=readers.fold(np.unique(own.labels), np.union1d))
    return own, schema


def predictions(
    model: Any, path: Path, layout: "Layout", *, probabilities: bool
) -> "dict[str, NDArray[Any]]":
    """The label of each row of a file, and if asked each class's probability."""
    from hamsi.data.labelled import Schema
    from hamsi.data.reading.labelled import read_features

    if probabilities and not hasattr(model, "predict_proba"):
        raise ValueError("this model gives no probabilities; fit with --model softmax or mlp")
    features = read_features(path, Schema.of(model), layout)
    vars(model).pop("feature_names_in_", None)  # The reader has matched them.
    columns = {"prediction" if kind_of(model) == REGRESSOR else "label": model.predict(features)}
    if any(column.ndim > 1 for column in columns.values()):
        return {f"prediction_{i}": one.copy() for i, one in enumerate(columns["prediction"].T)}
    if probabilities:
        by_class = model.predict_proba(features).T.copy()
        columns.update(zip(_probability_names(model.classes_.tolist()), by_class, strict=True))
    return columns


def _layer_sizes(text: str) -> tuple[int, ...]:
    sizes = [size.strip() for size in text.split(",")]
    if not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise ValueError(f"--hidden must list the layers' sizes, as in 256,128, not {text!r}")
    return tuple(map(int, sizes))


def _probability_names(labels: list[Any]) -> list[str]:
    """A column's name can hold no quote, and must differ from the others in more than case."""
    texts = [re.sub(r'["\x00-\x1f\x7f-\x9f]', "_", str(label)) for label in labels]
    distinct = len({text.casefold() for text in texts}) == len(texts)
    return [f"p{'' if distinct else number}_{text}" for number, text in enumerate(texts)]
