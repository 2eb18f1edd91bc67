import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from hamsi import Experiment, LinearSVM, SoftmaxRegression
from hamsi.experiments import Contender, TableData, read_spec

X, Y = load_iris(return_X_y=True)


@pytest.mark.parametrize("layout", [np.asarray, csr_array])
def test_scores_are_the_objective_and_the_test_accuracy(layout):
    data = TableData((layout(X[::2]), Y[::2]), test=(layout(X[1::2]), Y[1::2]))
    peer = LogisticRegression(C=1 / (0.01 * 75), tol=1e-8, max_iter=1000)
    contenders = {name: SoftmaxRegression(0.01, solver=name) for name in ("lbfgs", "newton")}
    results = Experiment(data, contenders | {"peer": peer}, seeds=[0]).run()

    peer.fit(X[::2], Y[::2])
    minimum = log_loss(Y[::2], peer.predict_proba(X[::2])) + 0.005 * np.sum(peer.coef_**2)
    accuracy = peer.score(X[1::2], Y[1::2])
    trials = {trial.contender: trial for trial in results.trials}
    assert trials["peer"].last.scores == {"accuracy": accuracy}
    for name in contenders:
        expected = {"accuracy": accuracy, "objective": minimum}
        assert trials[name].last.scores == pytest.approx(expected, rel=1e-4)
        assert trials[name].checkpoints[0].scores["objective"] > 1.1 * minimum
    assert X.flags.writeable


def test_a_grid_takes_the_highest_accuracy_and_never_sees_the_test_rows():
    data = TableData((np.c_[X, np.arange(150) / 1000], Y), test=0.2, validation=0.25)
    final, search = data.split(0), data.split(0, search=True)
    assert (len(final.y), len(search.y)) == (120, 90)
    assert set(search.X[:, -1]) < set(final.X[:, -1])

    contender = Contender(LinearSVM(), grid={"alpha": [1000.0, 0.01]})
    results = Experiment(data, {"SVM": contender}, seeds=[0]).run()
    assert results.trials[-1].last.scores["accuracy"] > 0.85


def test_a_spec_names_a_table_and_the_classifiers(tmp_path):
    dump_svmlight_file(X, Y, str(tmp_path / "iris"))
    (tmp_path / "race.toml").write_text(
        """
        seeds = [0]
        data = [{ kind = "table", name = "Iris", file = "iris", test = 0, metrics = ["objective"] }]
        [[contenders]]
        name = "dual"
        method = "LinearSVM"
        settings = { alpha = 0.1, solver = "dual" }
        [[contenders]]
        name = "L-BFGS"
        method = "LinearSVM"
        settings = { alpha = 0.1, solver = "lbfgs", solver__memory = 5 }
        """
    )
    experiment = read_spec(tmp_path / "race.toml")
    assert experiment.data[0].files == [tmp_path / "iris"]
    assert experiment.data[0].facts.description == "150 rows of 4 features in 3 classes"
    first, second = (trial.last.scores["objective"] for trial in experiment.run().trials)
    assert first == pytest.approx(second, rel=2e-3)


def test_the_hash_follows_the_features_and_the_labels():
    tables = (X, Y), (X.copy(), Y.copy()), (X + 1, Y), (X, Y[::-1])
    hashes = [TableData(table).facts.fingerprint for table in tables]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3
