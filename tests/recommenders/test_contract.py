"""What every recommender must do. A model joins these tests by its line in the registry.

No test assumes that a model has factors, or that it beats the most popular items.
"""

import copy
import csv
import io
import math
import pickle
import tracemalloc
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import ShuffleSplit

import hamsi
from hamsi import Experiment, Ratings, StopReason
from hamsi.cli import main
from hamsi.data.synthetic import synthetic_ratings
from hamsi.experiments import RatingsData
from hamsi.io import model_files
from hamsi.recommenders import scorers
from hamsi.recommenders.base import Recommender
from hamsi.registry import MODELS, estimator_class

KINDS = {name: kind for name in MODELS if issubclass(kind := estimator_class(name), Recommender)}
FEATURES = {
    "predict": lambda kind: hasattr(kind, "predict"),
    "fold_in": lambda kind: kind._fold_in is not Recommender._fold_in,
    "similar_items": lambda kind: kind._item_vectors is not Recommender._item_vectors,
    "warm_start": lambda kind: "warm_start" in kind().get_params(),
    "max_epochs": lambda kind: "max_epochs" in kind().get_params(),
}
TRAIN, TEST = synthetic_ratings(users=120, items=80, ratings=3000, seed=1).split(0.2, seed=0)
USER, ITEM = TRAIN.user_ids[5].item(), TRAIN.item_ids[5].item()
ALL = 10**12  # A list of this length holds every item that is on offer.


def models_with(feature):
    names = [name for name, kind in KINDS.items() if FEATURES[feature](kind)]
    return pytest.mark.parametrize("name", names)


@pytest.fixture(params=KINDS)
def name(request):
    return request.param


@pytest.fixture
def kind(name):
    return KINDS[name]


@pytest.fixture(scope="module")
def fitted():
    return {name: kind().fit(TRAIN) for name, kind in KINDS.items()}


@pytest.fixture
def model(fitted, name):
    """A fitted model that the test may change."""
    return copy.deepcopy(fitted[name])


def changed(ratings, **columns):
    whole = {"users": ratings.users, "items": ratings.items, "values": ratings.values}
    return Ratings(**whole | columns)


def joined(*parts):
    columns = zip(*((part.users, part.items, part.values) for part in parts), strict=True)
    return Ratings(*map(np.concatenate, columns))


def pairs_of(table):
    return set(zip(table.users.tolist(), table.items.tolist(), strict=True))


def everything(model):
    """Return every user's whole list, with its scores."""
    return {key: column.tolist() for key, column in model.recommend(n=ALL).to_dict().items()}


def reloaded(model, folder, **options):
    model.save(folder / "model", **options)
    return hamsi.load(folder / "model")


def assert_lists_hold_all_but(model, *rated):
    every_pair = {(user, item) for user in model.user_ids_ for item in model.item_ids_}
    assert pairs_of(model.recommend(n=ALL)) == every_pair.difference(*map(pairs_of, rated))


def test_the_registry_gives_these_tests_their_models():
    assert {hamsi.MatrixFactorization, hamsi.MostPopular} <= set(KINDS.values())


# The data that a fit takes.


@pytest.mark.parametrize(("scale", "shift"), [(0.25, -0.25), (5, -15), (132, 0)])
def test_the_lists_are_as_good_on_any_rating_scale(kind, model, scale, shift):
    train, test = (changed(part, values=part.values * scale + shift) for part in (TRAIN, TEST))
    scaled = kind().fit(train)
    assert np.isfinite(scaled.recommend().scores).all()
    usual = model.evaluate(TEST).ranking.model.ndcg
    assert scaled.evaluate(test).ranking.model.ndcg == pytest.approx(usual, rel=0.05)


@pytest.mark.filterwarnings("ignore:every rating is")
def test_clicks_give_full_lists_with_finite_scores(kind):
    lists = kind().fit(changed(TRAIN, values=np.ones(len(TRAIN)))).recommend(n=3)
    assert np.isfinite(lists.scores).sum() == 3 * len(TRAIN.user_ids)


def test_a_stored_zero_is_a_rating(kind):
    zeros = changed(TRAIN, values=TRAIN.values - 3)
    matrix = sparse.csr_array((zeros.values, (zeros.users, zeros.items)))
    assert (matrix.data == 0).any()
    assert_lists_hold_all_but(kind().fit(matrix), TRAIN)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_rating_or_weight_names_its_row(kind, bad):
    pairs = np.column_stack([TRAIN.users, TRAIN.items])
    spoiled = np.where(np.arange(len(TRAIN)) == 17, bad, 1)
    for arguments in (pairs, spoiled), (pairs, TRAIN.values, spoiled):
        with pytest.raises(ValueError, match="row 17"):
            kind().fit(*arguments)


def test_a_repeated_pair_is_two_observations_and_is_never_summed(kind):
    model = kind().fit(joined(TRAIN, TRAIN))
    assert model.index_.item_counts.sum() == 2 * len(TRAIN)
    assert model.evaluate(TEST).ranking.relevant == pytest.approx(TRAIN.values.mean())
    assert_lists_hold_all_but(model, TRAIN)


def test_a_row_of_weight_zero_is_a_missing_one(kind):
    weights = np.repeat([1.0, 0.0], [len(TRAIN), len(TEST)])
    with_zeros = kind().fit(joined(TRAIN, TEST), sample_weight=weights)
    without = kind().fit(TRAIN, sample_weight=weights[: len(TRAIN)])
    assert everything(with_zeros) == everything(without)


@pytest.mark.parametrize(
    "ids", [["007", "7", "İı"], [-(2**63), 10**15, 2**63 - 1], [-1, 0, 10**30]], ids=str
)
def test_odd_ids_come_back_exactly_in_a_small_model(kind, ids, tmp_path):
    a, b, c = ids
    fitted = kind().fit(Ratings([a, a, b, c, c], [a, b, b, b, c], [1, 2, 3, 4, 5]))
    for model in fitted, reloaded(fitted, tmp_path):
        assert model.user_ids_.tolist() == model.item_ids_.tolist() == ids
        assert pairs_of(model.recommend(b)) == {(b, a), (b, c)}
        if FEATURES["similar_items"](kind):
            assert set(model.similar_items(b, ALL).items.tolist()) == {a, c}
    assert len(pickle.dumps(fitted)) < 100_000


def test_every_form_of_input_gives_the_same_lists_and_is_not_modified(kind, model, tmp_path):
    pairs, values = np.column_stack([TRAIN.users, TRAIN.items]), TRAIN.values.copy()
    np.save(tmp_path / "pairs.npy", pairs)
    forms = [
        (pairs, values),
        (pairs.tolist(), values.tolist()),
        (pairs.astype(float), values.astype(float)),
        (np.asfortranarray(pairs, np.int32), np.repeat(values, 2)[::2]),
        (np.load(tmp_path / "pairs.npy", mmap_mode="r"), np.broadcast_to(values, values.shape)),
        (pd.DataFrame({"item": TRAIN.items, "user": TRAIN.users, "rating": values}),),
        (sparse.coo_array((values, pairs.T)),),
    ]
    for form in forms:
        before = copy.deepcopy(form)
        assert everything(kind().fit(*form)) == everything(model)
        for given, original in zip(form, before, strict=True):
            if sparse.issparse(given):
                assert_array_equal([*given.coords, given.data], [*original.coords, original.data])
            else:
                assert_array_equal(given, original)


@pytest.mark.parametrize("layout", ["csr", "csc", "lil", "dok"])
def test_any_sparse_format_is_accepted_and_not_modified(kind, layout):
    original = sparse.coo_array((TRAIN.values, (TRAIN.users, TRAIN.items)))
    matrix = original.asformat(layout)
    assert_lists_hold_all_but(kind().fit(matrix), TRAIN)
    assert_array_equal(matrix.toarray(), original.toarray())


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_seed_gives_the_same_bits(kind, train, n_jobs):
    first, second = (kind(random_state=7, n_jobs=n_jobs).fit(train) for _ in range(2))
    assert everything(first) == everything(second)


# Lists.


def test_lists_are_the_best_unseen_items_in_order(model):
    rated, unseen = pairs_of(TRAIN), defaultdict(dict)
    for row in model.recommend(n=ALL, exclude_seen=False):
        if (row["user"], row["item"]) not in rated:
            unseen[row["user"]][row["item"]] = row["score"]
    lists = model.recommend(n=3)
    assert_array_equal(lists.users, model.user_ids_.repeat(3))
    assert lists.ranks.tolist() == [1, 2, 3] * len(model.user_ids_)
    best = [sorted(unseen[user].values(), reverse=True)[:3] for user in model.user_ids_]
    assert_allclose(lists.scores, np.ravel(best), atol=1e-5)
    assert_allclose(lists.scores, [unseen[row["user"]][row["item"]] for row in lists], atol=1e-5)


def test_one_users_list_is_their_part_of_everyones(model):
    assert list(model.recommend(USER)) == [row for row in model.recommend() if row["user"] == USER]
    assert_array_equal(model.recommend([9, 3, 9], n=1).users, [9, 3, 9])
    assert len(model.recommend([])) == 0


def test_fewer_items_come_back_when_few_are_left(model):
    rated = TRAIN.items[TRAIN.users == USER]
    lists = model.recommend(USER, ALL)
    assert_array_equal(np.sort(lists.items), np.setdiff1d(TRAIN.item_ids, rated))
    assert_array_equal(lists.ranks, np.arange(len(lists)) + 1)
    assert len(model.recommend(USER, ALL, exclude_seen=False)) == len(TRAIN.item_ids)
    assert len(model.recommend(USER, candidates=rated)) == 0
    assert len(model.recommend(USER, candidates=[])) == 0


@pytest.mark.parametrize("candidates", [None, {*range(40), -5}], ids=["all", "some"])
@pytest.mark.parametrize("min_ratings", [0, 30])
def test_candidates_and_min_ratings_narrow_the_list(model, candidates, min_ratings):
    counts = Counter(TRAIN.items.tolist())
    offered = {item for item in candidates or counts if counts[item] >= min_ratings}
    whole = model.recommend(USER, ALL, exclude_seen=False).items
    narrowed = model.recommend(
        USER, ALL, exclude_seen=False, candidates=candidates, min_ratings=min_ratings
    )
    assert narrowed.items.tolist() == [item for item in whole if item in offered] != []


def test_unknown_users_all_get_one_general_list(model):
    lists = model.recommend([-1, USER, 10**15], n=4)
    assert_array_equal(lists.users, np.repeat([-1, USER, 10**15], 4))
    first, known, last = lists.items.reshape(3, 4)
    assert_array_equal(first, last)
    assert_array_equal(known, model.recommend(USER, 4).items)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_lists_for_everyone_hold_no_matrix_of_scores(kind, monkeypatch):
    monkeypatch.setattr(scorers, "SCORES_PER_TILE", 2**15)
    ids = np.arange(3000)
    model = kind().fit(Ratings(ids, ids, ids % 5))
    assert peak_bytes(lambda: model.recommend(n=3)) < len(ids) ** 2 / 2
    if FEATURES["similar_items"](kind):
        assert peak_bytes(lambda: model.similar_items(n=3)) < len(ids) ** 2 / 2


# Ids of the other type, and other refusals.

AS_TEXT = Ratings(TEST.users, TEST.items, TEST.values, ids="text")
ASKS = {
    "recommend": lambda model, ratings: model.recommend(ratings.users),
    "candidates": lambda model, ratings: model.recommend(candidates=ratings.items),
    "evaluate": lambda model, ratings: model.evaluate(ratings),
    "mark_seen": lambda model, ratings: model.mark_seen(ratings),
    "predict": lambda model, ratings: model.predict(ratings),
    "fold_in": lambda model, ratings: model.fold_in(ratings),
    "similar_items": lambda model, ratings: model.similar_items(ratings.items),
    "warm_start": lambda model, ratings: model.set_params(warm_start=True).fit(ratings),
    "max_epochs": lambda model, ratings: model.set_params(max_epochs=1),
}
OFFERED = [
    (name, ask)
    for name, kind in KINDS.items()
    for ask in ASKS
    if ask not in FEATURES or FEATURES[ask](kind)
]


@pytest.mark.parametrize(("name", "ask"), [pair for pair in OFFERED if pair[1] != "max_epochs"])
def test_ids_of_the_other_type_are_an_error_that_names_both(kind, model, ask):
    with pytest.raises(TypeError, match=r"integer \w+ ids.*text ones"):
        ASKS[ask](model, AS_TEXT)
    with pytest.raises(TypeError, match=r"text \w+ ids.*integer ones"):
        ASKS[ask](kind().fit(AS_TEXT), TRAIN)


def test_validation_ids_of_the_other_type_are_refused(kind):
    with pytest.raises(TypeError, match=r"integer \w+ ids.*text ones"):
        kind().fit(TRAIN, validation=AS_TEXT)


@pytest.mark.parametrize(
    ("name", "ask"), [(name, ask) for name in KINDS for ask in ASKS if (name, ask) not in OFFERED]
)
def test_what_a_model_lacks_is_refused_by_name(kind, model, ask):
    error, words = {
        "predict": (AttributeError, "predict"),
        "fold_in": (TypeError, "cannot fold in"),
        "similar_items": (TypeError, "no vectors"),
    }.get(ask, (ValueError, ask))
    before = everything(model)
    with pytest.raises(error, match=f"{kind.__name__}.*{words}"):
        ASKS[ask](model, TRAIN)
    assert everything(model) == before


def test_an_unfitted_model_says_so(kind, tmp_path):
    for ask in ASKS["recommend"], ASKS["evaluate"], ASKS["mark_seen"], ASKS["fold_in"]:
        with pytest.raises(NotFittedError):
            ask(kind(), TEST)
    with pytest.raises(NotFittedError):
        kind().save(tmp_path / "model")


def test_a_failed_fit_leaves_the_earlier_one_whole(kind, model, monkeypatch):
    def fit_and_fail(self, data, job, fit=kind._fit):
        fit(self, data, job)
        raise MemoryError

    before = everything(model), model.report_
    with pytest.raises(ValueError, match="row 1"):
        model.fit([(1, 1), (2, 2)], [3, np.nan])
    monkeypatch.setattr(kind, "_fit", fit_and_fail)
    with pytest.raises(MemoryError):
        model.fit(AS_TEXT)
    assert (everything(model), model.report_) == before


# Copies and files.


def test_a_copy_gives_the_same_lists_and_report(fitted, name, tmp_path):
    model = fitted[name]
    for other in pickle.loads(pickle.dumps(model)), reloaded(model, tmp_path):
        assert (type(other), other.get_params()) == (type(model), model.get_params())
        assert everything(other) == everything(model)
        assert other.report_ == model.report_
        assert other.evaluate(TEST) == model.evaluate(TEST)


def test_a_clone_has_the_settings_and_no_fit(kind):
    model = kind(random_state=3).fit(TRAIN)
    assert repr(kind()) == f"{kind.__name__}()"
    assert repr(model) == repr(clone(model)) == f"{kind.__name__}(random_state=3)"
    with pytest.raises(NotFittedError):
        clone(model).recommend()
    assert everything(clone(model).fit(TRAIN)) == everything(model)


def test_a_file_without_the_seen_items_says_what_it_cannot_do(model, tmp_path):
    bare = reloaded(model, tmp_path, seen=False)
    assert not [key for key in model_files.read(tmp_path / "model").arrays if "seen" in key]
    assert list(bare.recommend(exclude_seen=False)) == list(model.recommend(exclude_seen=False))
    with pytest.raises(ValueError, match="exclude_seen=False"):
        bare.recommend(USER)
    with pytest.warns(UserWarning, match="cannot check"):
        report = bare.evaluate(TEST)
    assert report.ranking is None
    assert "Unchecked" in report.notes


# What a user has rated.


@pytest.mark.parametrize(
    "validation",
    [0.3, ShuffleSplit(1, test_size=0.2, train_size=0.5, random_state=0), TEST],
    ids=["fraction", "splitter", "data"],
)
def test_lists_hold_nothing_that_was_given_to_the_fit(kind, validation, tmp_path):
    model = kind().fit(TRAIN, validation=validation)
    rated = (TRAIN, TEST) if validation is TEST else (TRAIN,)
    assert_lists_hold_all_but(model, *rated)
    assert_lists_hold_all_but(reloaded(model, tmp_path), *rated)


def test_a_validation_fraction_takes_no_users_last_rating(kind):
    lonely = joined(TRAIN, Ratings(range(-50, 0), [ITEM] * 50, [3] * 50))
    assert_array_equal(kind().fit(lonely, validation=0.3).user_ids_, lonely.user_ids)


def test_marked_ratings_leave_the_lists_and_can_still_test(model, tmp_path):
    report = model.evaluate(TEST)
    for marked in model.mark_seen(TEST), reloaded(model, tmp_path):
        assert_lists_hold_all_but(marked, TRAIN, TEST)
        assert marked.evaluate(TEST) == report


# Evaluation.


def test_learned_pairs_are_left_out_of_a_test_and_counted(kind, tmp_path):
    fitted = kind().fit(TRAIN)
    for model in fitted, reloaded(fitted, tmp_path):
        clean = model.evaluate(TEST)
        mixed = model.evaluate(joined(TRAIN[:30], TEST, TRAIN[-7:]))
        assert (clean.test.left_out, mixed.test.left_out, mixed.test.ratings) == (0, 37, len(TEST))
        assert (mixed.test.metrics, mixed.ranking) == (clean.test.metrics, clean.ranking)
        with pytest.raises(ValueError, match="this is the training data"):
            model.evaluate(TRAIN[::-3])


@models_with("max_epochs")
def test_pairs_that_chose_the_epoch_are_left_out_too(kind, tmp_path):
    validation, test = TEST[::2], TEST[1::2]
    fitted = kind().fit(TRAIN, validation=validation)
    for model in fitted, reloaded(fitted, tmp_path):
        mixed = model.evaluate(joined(test, validation[:7]))
        assert (mixed.test.left_out, mixed.test.metrics) == (7, model.evaluate(test).test.metrics)
        with pytest.raises(ValueError, match="this is the validation data"):
            model.evaluate(validation)


def test_evaluation_counts_unknown_users_and_items(model):
    strangers = Ratings([-1, -2, USER, -1], [ITEM, ITEM, -1, -1], [5, 5, 5, 5])
    scores = model.evaluate(strangers).test
    assert (scores.ratings, scores.with_unknown_user, scores.with_unknown_item) == (4, 3, 2)


def test_ranking_scores_match_a_plain_count(model):
    test = joined(TEST, Ratings([-1, USER], [ITEM, -1], [5, 5]))
    liked, found = defaultdict(set), []
    for user, item in pairs_of(test[test.values >= 4]):
        liked[user].add(item)
    gains = [1 / math.log2(rank + 1) for rank in range(1, 6)]
    for user, wanted in liked.items():
        listed = zip(gains, model.recommend(user, 5).items, strict=True)
        hits = [gain for gain, item in listed if item in wanted]
        ndcg = sum(hits) / sum(gains[: len(wanted)])
        found.append([len(hits) / 5, len(hits) / len(wanted), ndcg])
    ranking = model.evaluate(test, k=5, relevant=4).ranking
    scores = ranking.model
    assert (scores.precision, scores.recall, scores.ndcg) == pytest.approx(np.mean(found, axis=0))
    assert (ranking.k, ranking.users) == (5, len(liked))


# What only some models have.


@models_with("predict")
def test_lists_show_the_predictions_and_unknown_ids_get_one(model):
    lists = model.recommend([USER, -1], ALL)
    assert_allclose(lists.predictions, model.predict(lists.users, lists.items), rtol=1e-6)
    assert model.predict(-1, -1)[0] == pytest.approx(TRAIN.values.mean(), abs=0.2)
    errors = model.predict(TEST) - TEST.values
    assert model.evaluate(TEST).test.rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)


@models_with("fold_in")
def test_folded_in_ratings_leave_the_lists_and_the_tests(model, tmp_path):
    new = joined(TEST[:50], Ratings([-1, -1, USER], [ITEM, -7, -7], [5, 4, 1]))
    model.recommend()  # This fills any cache that a fold-in must clear.
    for folded in model.fold_in(new), reloaded(model, tmp_path):
        assert set(folded.user_ids_) == {*TRAIN.users, *new.users}
        assert set(folded.item_ids_) == {*TRAIN.items, *new.items}
        assert_lists_hold_all_but(folded, TRAIN, new)
        assert everything(folded) == everything(model)
        assert folded.evaluate(TEST).test.left_out == 50


@models_with("fold_in")
def test_a_refused_fold_in_changes_nothing(model):
    before = everything(model)
    with pytest.raises(TypeError, match="item ids"):
        model.fold_in([(-1, "text")], [3])
    assert everything(model) == before


@models_with("similar_items")
def test_similar_items_are_the_others_in_order(model):
    similar = model.similar_items(ITEM, ALL)
    assert set(similar.items) == set(TRAIN.item_ids) - {ITEM}
    assert_array_equal(similar.ranks, np.arange(len(similar)) + 1)
    assert (np.diff(similar.cosines) <= 0).all()
    narrowed = model.similar_items(ITEM, candidates=similar.items[[7, 2]])
    assert_array_equal(narrowed.items, similar.items[[2, 7]])
    with pytest.raises(ValueError, match="does not know the item -4"):
        model.similar_items(-4)


@models_with("warm_start")
def test_a_warm_start_takes_new_ids_and_remembers_what_was_rated(kind):
    is_early = (TRAIN.users % 3 > 0) & (TRAIN.items % 7 > 0)
    model = kind(warm_start=True).fit(joined(TRAIN[is_early], TEST[:20])).fit(TRAIN[::-1])
    assert_array_equal(model.user_ids_, TRAIN.user_ids)
    assert_lists_hold_all_but(model, TRAIN, TEST[:20])
    assert model.evaluate(TEST).test.left_out == 20


@models_with("max_epochs")
def test_each_epoch_is_recorded_and_ctrl_c_leaves_the_last_one(kind):
    def press_ctrl_c(end):
        lists.append(everything(end.model()))
        if end.epoch == 2:
            raise KeyboardInterrupt

    model, lists = kind(max_epochs=3), []
    assert [record.epoch for record in model.fit(TRAIN).report_.history] == [1, 2, 3]
    with pytest.raises(KeyboardInterrupt):
        model.fit(TRAIN, callbacks=press_ctrl_c)
    assert model.report_.stop_reason is StopReason.INTERRUPTED
    assert lists[0] != lists[1] == everything(model)


# Commands and experiments.


def test_the_commands_fit_and_recommend(name, kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"user": TRAIN.users, "item": TRAIN.items, "rating": TRAIN.values})
    frame.to_csv("ratings.csv", index=False)
    assert main(["fit", "ratings.csv", "--model", name, "-o", "model"]) == 0
    capsys.readouterr()
    assert main(["recommend", "model", "-n", "3"]) == 0
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    model = hamsi.load("model")
    assert type(model) is kind
    printed = [(int(row["user"]), int(row["item"])) for row in rows]
    assert printed == [(row["user"], row["item"]) for row in model.recommend(n=3)]
    assert_lists_hold_all_but(model, TRAIN)


def test_a_race_scores_the_lists_as_evaluate_does(name, kind):
    data = RatingsData(TRAIN, test=TEST, metrics=["ndcg"])
    (trial,) = Experiment(data, {name: kind(n_jobs=1)}, seeds=[0]).run().trials
    rows = data.split(0)
    expected = kind(n_jobs=1).fit(rows.X, rows.y).evaluate(TEST).ranking.model.ndcg
    assert trial.last.scores == {"ndcg": pytest.approx(expected)}


def test_lists_find_what_was_planted(kind):
    """Of the first 40 items, even users love the even ones, and odd users the odd ones."""
    users, items = np.divmod(np.arange(200 * 80), 80)
    loved = (items < 40) & (users % 2 == items % 2)
    rated = np.random.default_rng(0).random(len(users)) < np.where(loved, 0.5, 0.05)
    model = kind().fit(Ratings(users[rated], items[rated], np.where(loved, 5, 1)[rated]))
    lists = model.recommend(n=3)
    assert np.mean(lists.items < 40) > 0.9
    is_personal = len(set(model.recommend(n=1, exclude_seen=False).items)) > 1
    assert not is_personal or np.mean(lists.items % 2 == lists.users % 2) > 0.9
