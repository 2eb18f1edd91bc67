"""The groups of options of `hamsi fit`. Those of a model have the names of its arguments."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from hamsi.cli.flags import Repeated, Switch, given

if TYPE_CHECKING:
    from hamsi import Checkpoint


@Parameter(name="*", group=Group.create_ordered("Recommenders"))
@dataclass(frozen=True, kw_only=True)
class RecommenderOptions:
    """The settings of the recommenders.

    Args:
        rank: The number of latent factors. The default is 32.
        penalty: Scales the default penalty, which suits any rating scale. 0 turns it off.
        biases: Whether to fit the mean and the biases, as is the default.
    """

    rank: int | None = None
    penalty: float | None = None
    biases: bool | None = None


@Parameter(name="*", group=Group.create_ordered("Classifiers"))
@dataclass(frozen=True, kw_only=True)
class ClassifierOptions:
    """The settings of the models for tables.

    Args:
        alpha: The strength of the penalty. The default is 0.0001, or for a network 0.00001.
        loss: The SVM's loss. The default is the hinge.
        fit_intercept: Whether to fit an intercept, as is the default.
        class_weight: Whether each class counts the same, however many rows it has, or each row.
        hidden_layer_sizes: The sizes of a network's hidden layers. The default is 256,128.
        drop_rate: The share of hidden units that each step drops, not keeps. The default is 0.2.
        input_drop_rate: The same for the features. The default is 0.
        batch_size: The rows in each of a network's steps. The default is 128.
    """

    alpha: float | None = None
    loss: Literal["hinge", "squared-hinge"] | None = None
    fit_intercept: Annotated[bool | None, Parameter(name="--intercept")] = None
    class_weight: Literal["balanced", "none"] | None = None
    hidden_layer_sizes: Annotated[str | None, Parameter(name="--hidden")] = None
    drop_rate: float | None = None
    input_drop_rate: float | None = None
    batch_size: int | None = None


@Parameter(name="*", group=Group.create_ordered("Blanks and text"))
@dataclass(frozen=True, kw_only=True)
class Preparation:
    """How a classifier takes a table that has blanks or text.

    Args:
        prepare: Standardize numbers, fill blanks and encode text, in the model. By default that
            is done if DATA has blanks or text.
        categorical: A column of categories that look like numbers. Repeat the option for more.
    """

    prepare: bool | None = None
    categorical: Repeated = ()


@Parameter(name="*", group=Group.create_ordered("Training"))
@dataclass(frozen=True, kw_only=True)
class Training:
    """The settings that most estimators share.

    Args:
        solver: For ratings, hamsi (the default), sgd, lbfgs or als. For a classifier, auto (the
            default), lbfgs, newton, newton-tr, hamsi, gd, sgd, or the SVM's dual. For a network,
            adam (the default), sgd, hamsi or lbfgs.
        max_epochs: The epoch limit. By default a network runs at most 200, SGD 20, and the others
            until they converge.
        time_limit: Seconds after which training stops.
        tol: The relative change in the objective that counts as converged, or for an SVM the gap
            to its minimum. The default is 0.003 for HAMSI on ratings, 0.001 for their other
            solvers and for that gap, 1e-5 for a network, and else 1e-6.
        early_stopping: Stop when this many epochs in a row fail to lower the validation error. The
            default is 5, or 10 for a network. Without --validation, setting it holds out 10%.
        n_jobs: The default is every core that the process may use, or with --mpi its share.
        random_state: Seeds the start and the splits. The default is 0.
    """

    solver: str | None = None
    max_epochs: int | None = None
    time_limit: float | None = None
    tol: float | None = None
    early_stopping: Annotated[int | None, Parameter(name="--patience")] = None
    n_jobs: Annotated[int | None, Parameter(name="--threads")] = None
    random_state: Annotated[int | None, Parameter(name="--seed")] = None


@Parameter(name="*", group=Group.create_ordered("Long fits"))
@dataclass(frozen=True, kw_only=True)
class LongFit:
    """Options for a fit that outgrows one process, or one sitting.

    Args:
        mpi: Share the fit among the processes that mpiexec started. Process 0 reads DATA and sends
            it out, unless its name holds {rank}, for which each process puts in its own number.
        checkpoint: A file to save the fit's state in. The same command resumes from it.
        checkpoint_every: The seconds between checkpoints. The default is 60.
    """

    mpi: Switch = False
    checkpoint: Path | None = None
    checkpoint_every: float | None = None

    def checkpoints(self) -> "Checkpoint | None":
        """Return the `checkpoint` argument of `fit`."""
        from hamsi import Checkpoint

        if self.checkpoint is None:
            if self.checkpoint_every is not None:
                raise ValueError("--checkpoint-every needs --checkpoint")
            return None
        every = Checkpoint.every if self.checkpoint_every is None else self.checkpoint_every
        return Checkpoint(self.checkpoint, every)


def as_settings(*groups: object) -> dict[str, Any]:
    """Return the options that were given, as an estimator's arguments."""
    from hamsi import EarlyStopping

    parsers: dict[str, Any] = {
        "early_stopping": EarlyStopping,
        "hidden_layer_sizes": _layer_sizes,
        "loss": lambda text: text.replace("-", "_"),
        "class_weight": lambda text: None if text == "none" else text,
    }
    options = (option for group in groups for option in given(group).items())
    return {name: parsers[name](value) if name in parsers else value for name, value in options}


def _layer_sizes(text: str) -> tuple[int, ...]:
    sizes = [size.strip() for size in text.split(",")]
    if not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise ValueError(f"--hidden must list the layers' sizes, as in 256,128, not {text!r}")
    return tuple(map(int, sizes))
