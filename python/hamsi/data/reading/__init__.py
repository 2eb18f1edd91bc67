"""Reads files in three steps: unpack one, open it as a `Table`, and read the wanted columns."""

from hamsi.data.reading.ratings import read_pairs, read_ratings

__all__ = ["read_pairs", "read_ratings"]
