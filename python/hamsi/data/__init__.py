"""Ratings: their ids, sources and splits."""
