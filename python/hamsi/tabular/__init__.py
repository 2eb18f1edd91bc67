"""Models for tables, which have a row of features for each example."""
