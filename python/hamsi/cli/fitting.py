"""What `hamsi fit` asks of every kind of model: its settings, and its data in three parts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from hamsi import Checkpoint

# Held-out data is a file, a fraction of the training file, or nothing.
HeldOut = Path | float | None


def as_held_out(option: str, text: str | None) -> HeldOut:
    """Read an option's value as a fraction if it is a number, and else as a file's name."""
    if text is None:
        return None
    try:
        fraction = float(text)
    except ValueError:
        return Path(text)
    if not 0 < fraction < 1:
        raise ValueError(f"{option} must be a file, or a fraction between 0 and 1, not {text}")
    return fraction


@dataclass(frozen=True)
class Sources:
    """Where a fit's data comes from. `seed` decides which rows a fraction holds out."""

    data: Path
    validation: HeldOut
    test: HeldOut
    seed: int

    @property
    def files(self) -> list[Path]:
        """Those that are files."""
        return [each for each in (self.data, self.validation, self.test) if isinstance(each, Path)]


@dataclass(frozen=True)
class Parts:
    """A fit's data, as the estimator takes it.

    Attributes:
        training, test: The positional arguments of `fit` and of `evaluate`.
        validation: The `validation` argument of `fit`.
        description: The training data, for a line of progress.
        feature_names: For the saved model, which finds a later file's columns by them.
        categorical: The columns of categories, if the table needs a `TableClassifier`.
        validation_data: For the report, where `fit` cannot tell that the command held it out.
    """

    training: tuple[Any, ...]
    validation: Any
    test: tuple[Any, ...] | None
    description: str
    feature_names: tuple[str, ...] | None = None
    categorical: tuple[str, ...] | None = None
    validation_data: str | None = None


def given(options: Any) -> dict[str, Any]:
    """The options of a dataclass that were set. The others keep the estimator's own values."""
    return {name: value for name, value in asdict(options).items() if value is not None}


def changed_flags(options: Any) -> list[str]:
    """The options of a dataclass that differ from their defaults, as they are typed."""
    return [
        f"--{'no-' * (value is False)}{each.name.removeprefix('fit_').replace('_', '-')}"
        for each in fields(options)
        if (value := getattr(options, each.name)) != each.default
    ]


def refuse_flags(model: str, flags: Sequence[str]) -> None:
    """Raise for the first of some options that belong to another kind of model, if any."""
    if flags:
        article = "an" if model in ("svm", "mlp") else "a"
        raise ValueError(f"{flags[0]} is not an option of {article} {model} model")


@Parameter(name="*", group=Group.create_ordered("Long fits"))
@dataclass(frozen=True, kw_only=True)
class LongFit:
    """Options for a fit that outgrows one process, or one sitting.

    Args:
        mpi: Share the fit among the processes that mpiexec started. Process 0 reads DATA and deals
            it out, unless its name holds {rank}, for which each process puts in its own number.
        checkpoint: A file to save the fit's state in. The same command resumes from it.
        checkpoint_every: The seconds between checkpoints. The default is 60.
    """

    mpi: Annotated[bool, Parameter(negative="", show_default=False)] = False
    checkpoint: Path | None = None
    checkpoint_every: float | None = None

    def checkpoints(self) -> "Checkpoint | None":
        """As the argument of `fit`."""
        from hamsi import Checkpoint

        if self.checkpoint is None:
            if self.checkpoint_every is not None:
                raise ValueError("--checkpoint-every needs --checkpoint")
            return None
        every = Checkpoint.every if self.checkpoint_every is None else self.checkpoint_every
        return Checkpoint(self.checkpoint, every)


@Parameter(name="*", group=Group.create_ordered("Training"))
@dataclass(frozen=True, kw_only=True)
class Training:
    """The settings that all estimators share.

    Args:
        solver: For ratings, hamsi (the default), sgd, lbfgs or als. For a classifier, auto (the
            default), lbfgs, newton, newton-tr, hamsi, gd, sgd, or the SVM's dual. For a network,
            adam (the default), sgd, hamsi or lbfgs.
        max_epochs: The epoch limit. By default a network runs at most 200, SGD 20, and the others
            until they converge.
        time_limit: Seconds after which training stops.
        tol: The relative change in the objective that counts as converged, or for an SVM the gap
            to its minimum. The default is 0.001 for that gap and for ratings, 1e-5 for a
            network, and else 1e-6.
        patience: Stop when this many epochs in a row fail to lower the validation error. The
            default is 5, or 10 for a network. Without --validation, setting it holds out 10%.
        threads: The default is every core that the process may use, or with --mpi its share.
        seed: Seeds the start and the splits. The default is 0.
    """

    solver: str | None = None
    max_epochs: int | None = None
    time_limit: float | None = None
    tol: float | None = None
    patience: int | None = None
    threads: int | None = None
    seed: int | None = None

    def settings(self) -> dict[str, Any]:
        """As arguments of an estimator."""
        from hamsi.solvers.settings import resolve_solver
        from hamsi.training.early_stopping import EarlyStopping

        if self.solver is not None and self.solver != "auto":
            resolve_solver(self.solver)  # A typo should not wait for the data to be read.
        settings = given(self)
        # A saved model's threads suited the machine that it was fitted on.
        settings["n_jobs"] = settings.pop("threads", None)
        if self.seed is not None:
            settings["random_state"] = settings.pop("seed")
        if self.patience is not None:
            settings["early_stopping"] = EarlyStopping(settings.pop("patience"))
        return settings
