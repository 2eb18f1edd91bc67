import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.metrics import log_loss, roc_auc_score

import hamsi
from hamsi import LinearSVM, SoftmaxRegression
from hamsi.metrics.classification import score_classes


def halves(classes):
    shares = [0.2, 0.8] if classes == 2 else [0.2, 0.5, 0.3]
    X, y = make_classification(
        600, 10, n_informative=4, n_classes=classes, weights=shares, flip_y=0.1, random_state=0
    )
    return (X[:400], y[:400]), (X[400:], y[400:])


def scores_of(classes, decisions):
    shares = np.bincount(classes) / len(classes)
    return score_classes(np.asarray(classes), np.asarray(decisions, float), None, shares, 0.0)


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_intervals_and_baselines_match_scikit_learn_and_scipy(classes):
    training, (X, y) = halves(classes)
    model = SoftmaxRegression().fit(*training)
    scores = model.evaluate(X, y).test
    no_skill = DummyClassifier().fit(*training)
    for found, judged in ((scores.metrics, model), (scores.baselines, no_skill)):
        chances = judged.predict_proba(X)
        auc = roc_auc_score(y, chances[:, 1] if classes == 2 else chances, multi_class="ovr")
        expected = [judged.score(X, y), log_loss(y, chances), auc]
        assert [found[name] for name in ("accuracy", "log_loss", "auc")] == pytest.approx(expected)

    wilson = stats.binomtest(sum(model.predict(X) == y), len(y)).proportion_ci(method="wilson")
    assert scores.intervals["accuracy"] == pytest.approx(tuple(wilson))
    losses = -np.log(model.predict_proba(X)[np.arange(len(y)), y])
    students = stats.ttest_1samp(losses, 0).confidence_interval()
    assert scores.intervals["log_loss"] == pytest.approx(tuple(students))


def test_a_model_without_probabilities_has_an_auc_but_no_log_loss():
    training, (X, y) = halves(3)
    model = LinearSVM().fit(*training)
    report = model.evaluate(X, y)
    areas = [roc_auc_score(y == one, model.decision_function(X)[:, one]) for one in range(3)]
    assert report.test.auc == pytest.approx(np.mean(areas))
    assert "log loss" not in str(report)
    assert "Wilson for accuracy, DeLong for AUC" in str(report)


def test_the_auc_interval_is_delongs_from_all_pairs_with_ties():
    random = np.random.default_rng(0)
    y = random.integers(2, size=80)
    decisions = np.round(y + random.normal(size=80))
    pairs = (np.sign(decisions[y == 1, None] - decisions[y == 0]) + 1) / 2
    area = pairs.mean()
    error = np.hypot(stats.sem(pairs.mean(axis=0)), stats.sem(pairs.mean(axis=1)))
    expected = expit(stats.norm.interval(0.95, logit(area), error / (area * (1 - area))))
    assert scores_of(y, decisions).intervals["auc"] == pytest.approx(expected)


def test_the_auc_interval_for_three_classes_covers_the_truth_95_times_in_100():
    random = np.random.default_rng(0)
    truth, covered = stats.norm.cdf(1 / np.sqrt(2)), 0
    for y in random.choice(3, (300, 150), p=[0.2, 0.3, 0.5]):
        low, high = scores_of(y, np.eye(3)[y] + random.normal(size=(150, 3))).intervals["auc"]
        covered += low < truth < high
    assert 0.92 < covered / 300 < 0.98


def test_a_few_perfect_rows_do_not_claim_certainty():
    scores = scores_of([0, 0, 0, 1, 1], [-3, -2, -1, 1, 2])
    assert (scores.accuracy, scores.auc) == (1, 1)
    assert scores.intervals["accuracy"] == pytest.approx((0.5655, 1), abs=1e-4)
    assert scores.intervals["auc"] == pytest.approx((0.3424, 1), abs=1e-4)


def test_one_row_has_no_auc():
    training, (X, y) = halves(2)
    scores = SoftmaxRegression().fit(*training).evaluate(X[:1], y[:1]).test
    assert set(scores.metrics) == {"accuracy", "log_loss", "mean_loss"}
    assert set(scores.intervals) == {"accuracy"}


def test_the_shares_follow_row_weights_but_not_class_weights():
    model = SoftmaxRegression(class_weight="balanced")
    model.fit([[0], [1], [2], [3]], ["a", "b", "a", "b"], sample_weight=[1, 2, 0, 1])
    assert model.class_shares_.tolist() == [0.25, 0.75]


def test_a_file_keeps_the_baseline(tmp_path):
    training, test = halves(2)
    model, path = SoftmaxRegression().fit(*training), tmp_path / "model"
    model.save(path)
    assert hamsi.load(path).evaluate(*test) == model.evaluate(*test)
