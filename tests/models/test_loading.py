"""Files with a right checksum and wrong contents."""

import json
import math

import numpy as np
import pytest

import hamsi
from hamsi.io import model_files

FEATURES, LABELS = np.eye(6, 3), [0, 1, 2] * 2


def factorization():
    return hamsi.MatrixFactorization(1, max_epochs=1).fit([(1, 7), (2, 8)], [1, 5])


def softmax():
    return hamsi.SoftmaxRegression(alpha=1).fit(FEATURES, LABELS)


def network():
    return hamsi.MLPClassifier(2, max_epochs=1).fit(FEATURES, LABELS)


def table():
    model = hamsi.TableClassifier(hamsi.SoftmaxRegression(alpha=1))
    return model.fit({"city": list("aabbcc")}, LABELS)


def as_json(labels):
    return np.frombuffer(json.dumps(labels).encode(), np.uint8)


@pytest.fixture
def load_changed(tmp_path):
    """Load a model after setting facts, by their dotted path, and arrays. None deletes an array."""

    def load_changed(model, changes):
        model.save(tmp_path / "model")
        contents = model_files.read(tmp_path / "model")
        for path, value in changes.items():
            if value is None:
                del contents.arrays[path]
            elif isinstance(value, np.ndarray):
                contents.arrays[path] = value
            else:
                *parents, name = (int(it) if it.isdecimal() else it for it in path.split("."))
                facts = contents.facts
                for parent in parents:
                    facts = facts[parent]
                facts[name] = value
        model_files.write(tmp_path / "model", contents)
        return hamsi.load(tmp_path / "model")

    return load_changed


@pytest.mark.parametrize(
    ("fit", "changes", "message"),
    [
        (factorization, {"user_factors": np.ones((2, 1025), "f4")}, "the limit is 1,024"),
        (factorization, {"item_counts": np.array([1, -1])}, "item_counts are negative"),
        (factorization, {"parameters.offset": 1e300}, "offset is 1e.300, not a finite 32-bit"),
        (factorization, {"parameters.lowest": 9}, "lowest rating is above its highest"),
        (factorization, {"parameters.mean_weight": 0}, "mean weight is too small"),
        (factorization, {"parameters.scale": 1e-300}, "scale or mean weight is too small"),
        (factorization, {"parameters.per_row": -1}, "penalty is negative"),
        (factorization, {"user_ids": None, "user_ids.json": as_json([0.5, 1.5])}, "neither"),
        (factorization, {"settings.n_jobs": "two"}, "n_jobs must be a whole number"),
        (softmax, {"settings.alpha": 10**400}, "too large"),
        (softmax, {"settings.tol": json.loads("[" * 99 + "]" * 99)}, "nested over 16 deep"),
        (softmax, {"classes": np.arange(3, dtype="c8")}, "its classes are complex64"),
        (softmax, {"classes": None, "classes.json": as_json([0.0, math.nan])}, "not finite"),
        (
            softmax,
            {"classes": None, "classes.json": np.frombuffer(b"[" * 10**5, np.uint8)},
            "nested too deep",
        ),
        (softmax, {"column_names.json": as_json(["a"])}, "column_names do not match"),
        (
            softmax,
            {
                "classes": None,
                "classes.json": as_json([*map(str, range(1000)), "x" * 10**5]),
                "parameters.classes_are_strings": True,
            },
            "far too long",
        ),
        (network, {"parameters.columns": 2**31 - 1}, "layers do not match its columns"),
        (network, {"target_scales": np.zeros(3)}, "target_scales are not positive"),
        (network, {"classes": np.arange(4), "class_shares": np.ones(4)}, "match its classes"),
        (table, {"encoding.categories.0.common": list("aab")}, "lists a category twice"),
        (table, {"encoding.names": ["city", "city"]}, "names do not match"),
    ],
)
def test_wrong_contents_are_refused(load_changed, fit, changes, message):
    with pytest.raises(hamsi.ModelFileError, match=message):
        load_changed(fit(), changes)


@pytest.mark.parametrize("dtype", [">i4", ">f8", "float16", "bool", ">U1"])
def test_labels_of_any_byte_order_and_width_load_again(dtype, tmp_path):
    model = hamsi.SoftmaxRegression(alpha=1).fit(FEATURES, (np.arange(6) % 2).astype(dtype))
    model.save(tmp_path / "model")
    assert hamsi.load(tmp_path / "model").classes_.tolist() == model.classes_.tolist()
