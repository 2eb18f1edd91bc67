"""Ratings and tables: their containers, ids, readers and splits."""
