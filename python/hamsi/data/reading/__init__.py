"""Reads tables from files. Only `ratings`, `id_types` and `counted` know what a rating is."""

from hamsi.data.reading.ratings import read_pairs, read_ratings

__all__ = ["read_pairs", "read_ratings"]
