"""The part of the commands that is particular to ratings and their model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from hamsi.cli.fitting import HeldOut, Parts, Sources, given
from hamsi.cli.reading import PairsLayout, RatingsLayout

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from hamsi import Ratings
    from hamsi.data.ids import IdKind, Vocabulary
    from hamsi.distributed import ProcessGroup
    from hamsi.recommenders.factorization.plain import MatrixFactorization

    Kinds = tuple[IdKind, IdKind]  # of the users' ids and of the items'

_HOW_HELD_OUT = {"random": "at random", "time": "as the latest", "hash": "by a hash of their ids"}


@Parameter(name="*", group=Group.create_ordered("Matrix factorization"))
@dataclass(frozen=True, kw_only=True)
class Factorization:
    """The options of `hamsi fit` for ratings.

    Args:
        rank: The number of latent factors. The default is 32.
        penalty: Scales the default penalty, which suits any rating scale. 0 turns it off.
        biases: Whether to fit the mean and the biases, as is the default.
        split: How a fraction is held out: at random, the latest ratings, or by a hash of the two
            ids, which keeps a rating on its side as the file grows.
        save_seen: Store who rated what in the model, so that recommendations can leave it out.
    """

    rank: int | None = None
    penalty: float | None = None
    biases: bool | None = None
    split: Literal["random", "time", "hash"] = "random"
    save_seen: Annotated[bool, Parameter(show_default=False)] = True

    def estimator(self, earlier: Any | None) -> "MatrixFactorization":
        """A new model or the earlier one, with these settings."""
        from hamsi.recommenders.factorization.plain import MatrixFactorization

        model = MatrixFactorization() if earlier is None else as_factorization(earlier)
        vars(model).update((k, v) for k, v in given(self).items() if k in vars(model))
        return model

    def read(
        self,
        layout: RatingsLayout,
        earlier: Any | None,
        sources: Sources,
        readers: "ProcessGroup | None",
    ) -> Parts:
        """Read and split the ratings. All their ids get one type: the earlier model's, if any.

        `readers` are the processes that each read a file of their own, if they do.
        """
        kinds = None if earlier is None else id_kinds(earlier)
        if readers is not None:
            return self._read_own_file(sources, layout, kinds, readers)
        training = layout.read_ratings(sources.data, kinds, timed=self.split == "time")
        kinds = _kinds_in(training)
        description = training.describe()

        def hold_out(ratings: "Ratings", part: HeldOut, seed: int) -> "tuple[Ratings, Any]":
            if not isinstance(part, float):
                return ratings, part and layout.read_ratings(part, kinds)
            if earlier is not None and self.split != "hash":
                warnings.warn(
                    "the earlier model may have trained on the ratings that are now held out, "
                    "which flatters their scores; use --split hash in every fit, or a file",
                    stacklevel=1,
                )
            return ratings.split(part, seed, by=self.split)

        training, test = hold_out(training, sources.test, sources.seed)
        # The same seed again would draw the same hashes, and all the low ones are gone.
        training, validation = hold_out(training, sources.validation, sources.seed ^ 1)
        parts = Parts((training,), validation, None if test is None else (test,), description)
        if not isinstance(sources.validation, float):
            return parts
        how = f"held out of the training data {_HOW_HELD_OUT[self.split]}"
        return replace(parts, validation_data=f"{len(validation):,} validation ratings, {how}")

    def _read_own_file(
        self,
        sources: Sources,
        layout: RatingsLayout,
        kinds: "Kinds | None",
        readers: "ProcessGroup",
    ) -> Parts:
        if self.split == "time" or layout.duplicates == "last":
            raise ValueError("--split time and --duplicates last need all the ratings in one file")
        training = layout.read_ratings(sources.data, kinds)
        users, items = (readers.fold(kind, _wider) for kind in _kinds_in(training))
        if (users, items) != _kinds_in(training):
            training = layout.read_ratings(sources.data, (users, items))
        validation, test = (
            layout.read_ratings(part, (users, items)) if isinstance(part, Path) else part
            for part in (sources.validation, sources.test)
        )
        description = f"{readers.total(len(training)):,} ratings from {readers.size} files"
        return Parts((training,), validation, None if test is None else (test,), description)


def as_factorization(model: Any) -> "MatrixFactorization":
    """Refuse a loaded model of any other kind."""
    from hamsi.recommenders.factorization.plain import MatrixFactorization

    if not isinstance(model, MatrixFactorization):
        raise ValueError(f"this needs a model of ratings, not a {type(model).__name__}")
    return model


def id_kinds(model: "MatrixFactorization") -> "Kinds":
    """Whether the model's user ids and its item ids are integers or text."""
    return model.parameters_.users.vocabulary.kind, model.parameters_.items.vocabulary.kind


def _kinds_in(ratings: "Ratings") -> "Kinds":
    return ratings.user_column.vocabulary.kind, ratings.item_column.vocabulary.kind


def _wider(one: "IdKind", other: "IdKind") -> "IdKind":
    return one if one == other else "text"


def predictions(
    model: "MatrixFactorization", path: Path, layout: PairsLayout, *, clip: bool
) -> "dict[str, NDArray[Any]]":
    """The user, item and predicted rating of each row of a file."""
    import numpy as np

    users, items = layout.read_pairs(path, id_kinds(model))
    unknown = np.zeros(len(users), bool)
    for column, side in (users, model.parameters_.users), (items, model.parameters_.items):
        if (strangers := is_unknown(column.vocabulary.ids, side.vocabulary)).any():
            unknown |= strangers.take(column.codes)
    if unknown.any():
        warnings.warn(
            f"{unknown.sum():,} of {len(users):,} rows have a user or item that the model does "
            "not know, and get the mean plus any known bias",
            stacklevel=1,
        )
    predicted = model.predict(users, items, clip=clip)
    return {"user": users.decode(), "item": items.decode(), "prediction": predicted}


def is_unknown(ids: "NDArray[Any]", known: "Vocabulary") -> "NDArray[Any]":
    """Which of the ids, of the vocabulary's kind, are not in it."""
    import numpy as np

    from hamsi._native.threads import make_team

    return np.equal(known.look_up(ids, make_team(1)), len(known))


def parse_ids(texts: Sequence[str], kind: "IdKind", name: str) -> "NDArray[Any]":
    """Ids as typed, converted to the model's type."""
    import numpy as np

    from hamsi.data.ids import PLAIN_INTEGER

    if kind == "text":
        return np.array(texts, object)
    for text in texts:
        if not PLAIN_INTEGER.fullmatch(text):
            raise ValueError(f"the model's {name} ids are integers, unlike {text!r}")
    return np.array([int(text) for text in texts], object)
