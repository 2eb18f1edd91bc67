"""The commands give what `fit` gives on the frame, even for a column that float32 would erase."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import dump_svmlight_file

import hamsi
from hamsi.cli import main


@pytest.mark.parametrize(
    ("name", "prepare"),
    [
        ("t.csv", False),
        ("t.csv", True),
        ("t.parquet", False),
        ("t.parquet", True),
        ("t.svm", False),
    ],
)
def test_close_timestamps(tmp_path, monkeypatch, name, prepare):
    monkeypatch.chdir(tmp_path)
    seconds = np.random.default_rng(1).integers(0, 60, 500)
    features = pd.DataFrame({"at": 1_700_000_000.0 + seconds})
    labels = (seconds > 30).astype(int)
    features.assign(label=labels).to_csv("t.csv", index=False)
    features.assign(label=labels).to_parquet("t.parquet")
    dump_svmlight_file(features, labels, "t.svm", zero_based=False)
    model, options = hamsi.SoftmaxRegression(), []
    if name == "t.svm":
        features = csr_array(features.to_numpy())
    elif prepare:
        model, options = hamsi.TableClassifier(model), ["--prepare"]
    expected = model.fit(features, labels).predict_proba(features)[:, 1]

    assert main(["fit", name, "--model", "softmax", "-o", "model", *options]) == 0
    assert main(["predict", "model", name, "--probabilities", "-o", "out.csv"]) == 0
    found = pd.read_csv("out.csv")
    np.testing.assert_allclose(found["p_1"], expected, atol=1e-4)
    # The sparse fit is compared with its twin alone, since it does not centre its columns.
    assert name == "t.svm" or (found["label"] == labels).mean() > 0.99
