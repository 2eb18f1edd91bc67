import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import save_file

import hamsi
from hamsi import EarlyStopping, MatrixFactorization, ModelFileError, Ratings
from hamsi.io import model_files
from hamsi.solvers import Hamsi


@pytest.fixture(scope="module")
def saved(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.hamsi"
    MatrixFactorization(3, max_epochs=2).fit(train[:300]).save(path)
    return path


@pytest.mark.parametrize(
    "rename", [int, "ş{}\0".format, lambda key: key * 10**30], ids=["int", "text", "huge"]
)
def test_a_loaded_model_is_the_same_bit_for_bit(train, tmp_path, rename):
    users, items = ([rename(key) for key in ids.tolist()] for ids in (train.users, train.items))
    ratings = Ratings(users, items, train.values)
    model = MatrixFactorization(
        np.int64(33), solver=Hamsi(subsets=np.int64(3)), early_stopping=EarlyStopping(2, every=2)
    ).fit(ratings)
    model.fold_in(
        [(rename(-1), rename(-1)), (rename(-1), rename(5)), (rename(7), rename(-1))], [5, 4, 1]
    )
    model.save(tmp_path / "model")
    for loaded in (hamsi.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert loaded.get_params() == model.get_params()
        assert loaded.report_ == model.report_
        assert loaded.predict(ratings).tobytes() == model.predict(ratings).tobytes()
        assert list(loaded.recommend()) == list(model.recommend())
        with pytest.raises(ValueError, match="training data"):
            loaded.evaluate(ratings)


def test_the_published_settings_survive(train, tmp_path):
    model = MatrixFactorization.published(2, max_epochs=1).fit(train)
    model.save(tmp_path / "model")
    assert hamsi.load(tmp_path / "model").get_params() == model.get_params()


def test_a_known_user_cannot_be_folded_in_without_the_seen_items(saved, tmp_path):
    hamsi.load(saved).save(tmp_path / "bare", seen=False)
    bare = hamsi.load(tmp_path / "bare")
    with pytest.raises(ValueError, match="needs its seen items"):
        bare.fold_in([(bare.user_ids_[0], bare.item_ids_[0])], [3])


@pytest.mark.parametrize("count", [2**16, 2**16 + 1])
def test_the_last_of_many_items_stays_seen(tmp_path, count):
    items = np.arange(count)
    ratings = Ratings((items >= count - 2) * 1, items, items % 5)
    MatrixFactorization(1, max_epochs=1).fit(ratings).save(tmp_path / "model")
    unseen = hamsi.load(tmp_path / "model").recommend(1, candidates=[0, count - 2, count - 1])
    assert unseen.items.tolist() == [0]


def test_a_failed_save_leaves_the_old_file(saved, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        hamsi.load(saved).save(tmp_path / "model")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(where=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_a_cut_or_flipped_file_is_refused_or_unharmed(saved, where, flip):
    data = bytearray(saved.read_bytes())
    position = int(where * len(data))
    data[position] ^= flip
    path = saved.with_name("damaged")
    path.write_bytes(data if flip else data[:position])
    try:
        loaded = hamsi.load(path)
    except ModelFileError:
        return
    assert list(loaded.recommend()) == list(hamsi.load(saved).recommend())


def test_foreign_and_newer_files_are_named_as_such(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    path = tmp_path / "model"
    path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ModelFileError, match="not a hamsi model"):
        hamsi.load(path)
    assert not (tmp_path / "ran").exists()
    save_file({"weight": np.ones(3)}, path)
    with pytest.raises(ModelFileError, match="not a hamsi model"):
        hamsi.load(path)
    with safe_open(saved, "numpy") as file:
        save_file({"new": np.ones(3)}, path, file.metadata() | {"version": "99"})
    with pytest.raises(ModelFileError, match=r"version 99.*upgrade"):
        hamsi.load(path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("user_factors", lambda array: array[1:]),
        ("item_factors", lambda array: array[:, 1:]),
        ("item_biases", lambda array: array * np.nan),
        ("user_biases", lambda array: array.astype(float)),
        ("user_ids", lambda array: array * 0),
        ("seen_items", lambda array: array + 10**4),
        ("seen_counts", lambda array: array + 1),
    ],
)
def test_inconsistent_arrays_are_refused(saved, tmp_path, name, change):
    contents = model_files.read(saved)
    contents.arrays[name] = change(contents.arrays[name])
    model_files.write(tmp_path / "model", contents)
    with pytest.raises(ModelFileError, match=f"not a consistent.*{name[:4]}"):
        hamsi.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"MatrixFactorization"', '"load"'),
        ('"epoch limit"', "7"),
        ('"scale"', '"size"'),
        ('"rank"', '"rang"'),
    ],
)
def test_inconsistent_facts_are_refused(saved, tmp_path, old, new):
    contents = model_files.read(saved)
    contents.facts = json.loads(json.dumps(contents.facts).replace(old, new))
    model_files.write(tmp_path / "model", contents)
    with pytest.raises(ModelFileError, match="not a consistent"):
        hamsi.load(tmp_path / "model")
