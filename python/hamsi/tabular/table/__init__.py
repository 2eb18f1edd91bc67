"""Classifiers for tables with blanks and text."""
