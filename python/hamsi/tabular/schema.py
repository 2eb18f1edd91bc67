"""Learns a table's schema, brings later rows into line with it, and keeps it in a model file."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from hamsi._checks import check_choice, check_count, check_number
from hamsi._types import Array, Doubles
from hamsi.data.arrays import refuse_rows
from hamsi.data.examples import Examples, Schema, classes_of_group
from hamsi.io.contents import Contents, expect


def learn_schema(rows: Examples, class_weight: object) -> tuple[Schema, Examples]:
    """Return the schema of all processes' training rows, and these rows as a fit takes them."""
    group, width = rows.group, rows.features.shape[1]
    group.agree("their columns' names", list(rows.names or ()))
    if not group.any(rows.weights.any()):
        raise ValueError("every weight is zero")
    if rows.regression:
        return Schema(width, rows.names, None), rows
    classes = _find_classes(rows)
    # With two classes in no order, a search would mispredict half of its branches.
    found = rows.labels == classes[1] if len(classes) == 2 else classes.searchsorted(rows.labels)
    codes = found.astype(np.int32)
    totals = group.reduce(np.bincount(codes, rows.weights, len(classes)).astype(float))
    schema = Schema(width, rows.names, classes, class_shares=totals / totals.sum())
    if np.count_nonzero(totals * _class_weights(class_weight, schema)) < 2:
        raise ValueError(
            "a classifier needs two classes with weight, but the data has only one class"
        )
    return schema, _weighted(replace(rows, labels=codes), schema, class_weight)


def conform(rows: Examples, schema: Schema, class_weight: object, *, strict: bool) -> Examples:
    """Return later rows as a fit takes them. Unless `strict`, an unknown label becomes class -1."""
    if schema.classes is None:
        return rows
    is_known = np.isin(rows.labels, schema.classes)
    if strict:
        refuse_rows(~is_known, rows.labels, "the label {} is not among the training labels")
    codes = np.full(len(rows), -1, np.int32)
    codes[is_known] = schema.classes.searchsorted(rows.labels[is_known])
    return _weighted(replace(rows, labels=codes), schema, class_weight)


def store_schema(schema: Schema, contents: Contents) -> None:
    """Add a schema to a file's contents."""
    contents.facts["columns"] = schema.width
    if schema.names is not None:
        contents.put_labels("column_names", np.array(schema.names, object))
    if schema.classes is not None and schema.class_shares is not None:
        contents.put_labels("classes", schema.classes)
        contents.facts["classes_are_strings"] = schema.classes.dtype.kind == "U"
        contents.arrays["class_shares"] = schema.class_shares


def restore_schema(contents: Contents, *, regression: bool) -> Schema:
    """Return the schema that a file holds, checked."""
    width, names = check_count("columns", contents.facts["columns"]), None
    if contents.has_labels("column_names"):
        names = tuple(contents.labels("column_names"))
        expect(len(names) == width, "its column_names do not match its columns")
    if regression:
        return Schema(width, names, None)
    classes = contents.labels("classes")
    expect(len(classes) > 1, "it has fewer than two classes")
    if contents.facts.get("classes_are_strings"):
        # NumPy pads every text to the longest, at four bytes a character.
        lengths = [len(str(label)) for label in classes]
        most = max(2**26, 50 * sum(lengths))
        expect(len(lengths) * max(lengths) <= most, "one class's name is far too long")
        classes = classes.astype(str)
    shares = contents.array("class_shares", np.float64, classes.shape)
    return Schema(width, names, classes, class_shares=shares)


def _find_classes(rows: Examples) -> Array:
    y, are_numbers = rows.labels, rows.labels.dtype.kind in "biuf"
    classes = _distinct_numbers(y) if are_numbers and len(y) else None
    is_continuous = classes is not None and y.dtype.kind == "f" and (classes % 1).any()
    if len(y) and (classes is None or is_continuous):
        check_classification_targets(y)
    if classes is None:
        classes = np.unique(y)
    return classes_of_group(classes, rows.group)


def _distinct_numbers(y: Array) -> Array:
    """Do what `np.unique` does, which would take as long as an epoch. Two classes need no sort."""
    ends = np.array([y.min(), y.max()], y.dtype)
    ascending = ends if ((y == ends[0]) | (y == ends[1])).all() else np.sort(y)
    return np.append(ascending[:1], ascending[1:][ascending[1:] != ascending[:-1]])


def _weighted(rows: Examples, schema: Schema, class_weight: object) -> Examples:
    if class_weight is None:
        return rows
    return replace(rows, weights=rows.weights * _class_weights(class_weight, schema)[rows.labels])


def _class_weights(setting: object, schema: Schema) -> Doubles:
    assert schema.classes is not None
    assert schema.class_shares is not None
    if not isinstance(setting, Mapping):
        check_choice("class_weight", setting, (None, "balanced"), aside=", unless it is a dict,")
        is_balanced = (schema.class_shares > 0) & (setting == "balanced")
        return 1 / np.where(is_balanced, schema.class_shares, 1)
    labels = schema.classes.tolist()
    # A fold may lack a class, so a stray label is an error only if it could be a mistyped one.
    stray = [label for label in setting if label not in labels]
    if stray and not set(labels) <= set(setting):
        raise ValueError(f"class_weight has {stray}, but the labels are {labels}")
    return np.array([check_number(f"class_weight[{one!r}]", setting.get(one, 1)) for one in labels])
