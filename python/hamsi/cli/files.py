"""Reads the files of one fit so that they match: in their ids' types, or in their columns."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hamsi.cli.reading import RatingsLayout
from hamsi.data.examples import Examples, Schema, classes_of_group
from hamsi.data.ids import IdKind
from hamsi.data.ratings import Ratings
from hamsi.data.sparse import is_sparse
from hamsi.distributed import ProcessGroup

if TYPE_CHECKING:
    from hamsi.data.reading.labelled import Layout


@dataclass
class RatingsFiles:
    """Files of ratings. `kinds` are the types of the ids, once a model or a file has set them."""

    layout: RatingsLayout
    kinds: tuple[IdKind, IdKind] | None
    timed: bool

    def read(self, path: Path) -> Ratings:
        """Read a file of held-out ratings."""
        return self.layout.read_ratings(path, self.kinds)

    def read_training(self, path: Path, readers: ProcessGroup) -> Ratings:
        """Read the training ratings. `readers` are the processes that each read a file of them."""
        if readers.size > 1 and (self.timed or self.layout.duplicates == "last"):
            raise ValueError("--split time and --duplicates last need all the ratings in one file")
        ratings = self.layout.read_ratings(path, self.kinds, timed=self.timed)
        own = ratings.user_column.vocabulary.kind, ratings.item_column.vocabulary.kind
        self.kinds = readers.allreduce(own[0], max), readers.allreduce(own[1], max)  # Text wins.
        return ratings if self.kinds == own else self.read(path)


@dataclass
class TableFiles:
    """Files of labelled rows. `schema` has their columns, once a model or a file has set them."""

    layout: "Layout"
    schema: Schema | None

    def read(self, path: Path) -> Examples:
        """Read a file of held-out rows."""
        from hamsi.data.reading.labelled import read_labelled

        return read_labelled(path, self.layout, self.schema)

    def read_training(self, path: Path, readers: ProcessGroup) -> Examples:
        """Read the training rows. `readers` are the processes that each read a file of them."""
        rows = self.read(path) if readers.size == 1 else self._read_like_the_others(path, readers)
        self.schema = rows.schema
        if (classes := self.schema.classes) is not None:
            self.schema = replace(self.schema, classes=classes_of_group(classes, readers))
        return rows

    def _read_like_the_others(self, path: Path, readers: ProcessGroup) -> Examples:
        """Allow for a file that lacks the index 0, the last column or a blank that another has."""
        own = self.read(path)
        sparse, categorical = is_sparse(own.features), own.schema.categorical
        found = sparse and own.names is not None, categorical is not None, set(categorical or ())
        zero_based, prepare = readers.any(found[0]), readers.any(found[1])
        anywhere = readers.allreduce(found[2], set.union)
        # Read as numbers, the categories 007 and 7 would be one.
        if (zero_based, prepare, anywhere) != found:
            like = replace(
                self.layout, zero_based=zero_based, prepare=prepare, categorical=sorted(anywhere)
            )
            own = TableFiles(like, None).read(path)
        if not sparse:
            readers.agree("their columns", own.names or own.schema.width)
            return own
        widest = max(readers.allgather(own.schema), key=lambda schema: schema.width)
        own.features.resize(len(own), widest.width)
        return replace(own, names=widest.names)
