"""What must hold for any file. A target raises if it does not, and tells if it was accepted."""

import traceback
import zlib
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import sparse

import hamsi
from fuzz import resumable
from hamsi.data.reading import read_pairs, text_table
from hamsi.data.reading.labelled import Layout, read_features, read_labelled
from hamsi.data.reading.scan import Scan
from hamsi.io.model_files import ModelFileError

RATINGS_OPTIONS = [{}] * 9
RATINGS_OPTIONS += [{"ids": "text"}, {"ids": "integer"}, {"decimal": ","}, {"header": True}]
RATINGS_OPTIONS += [{"duplicates": "last"}, {"encoding": "cp1254"}, {"weight": 3}]
LAYOUTS = [Layout(prepare=None), Layout(), Layout(prepare=True), Layout(regression=True)]


def ratings(path):
    options = choose(RATINGS_OPTIONS, path)

    def read():
        if options.get("header"):
            return [column.decode() for column in read_pairs(path)]
        found = hamsi.read_ratings(path, **options)
        assert np.isfinite(found.values).all()
        return found.users, found.items, found.values, found.weights, found.timestamps

    return _compare_with_row_by_row(read)


def tables(path):
    layout = choose(LAYOUTS, path)

    def read():
        found = read_labelled(path, layout)
        assert found.features.shape[0] == len(found.labels) > 0
        if choose([True, *[False] * 4], path):
            assert read_features(path, found.schema, layout).shape == found.features.shape
        return found.labels, found.features if isinstance(found.features, np.ndarray) else None

    return _compare_with_row_by_row(read)


def models(path):
    if (model := _unless_refused(lambda: hamsi.load(path))) is None:
        return False
    assert repr(model) + str(getattr(model, "report_", ""))
    use = _use_factorization if isinstance(model, hamsi.MatrixFactorization) else _use_on_rows
    before = _unless_refused(lambda: use(model))
    model.save(copy := path.with_name("copy"))
    again = hamsi.load(copy)
    if before is not None and use is _use_on_rows:
        np.testing.assert_array_equal(before, use(again))
    return before is not None


def checkpoints(path):
    data = path.read_bytes()
    name = next((it for it in resumable.FITS if f"<{it}>".encode() in data), "network")
    (copy := path.with_name("copy")).write_bytes(data)  # The fit replaces it.
    try:
        resumed = _unless_refused(lambda: resumable.fit(name, checkpoint=copy))
    except hamsi.DivergenceError:
        return False
    if resumed is None:
        return False
    model, scores = resumed
    assert np.isfinite(scores).all()
    assert "Resumed" in str(model.report_)
    model.save(copy)
    assert hamsi.load(copy).report_.to_json() == model.report_.to_json()
    return True


def _use_factorization(model):
    users, items = model.user_ids_[:2], model.item_ids_[:1].repeat(len(model.user_ids_[:2]))
    assert np.isfinite(model.predict(users, items, clip=False)).all()
    assert np.isfinite(model.predict(users, items)).all()
    assert str(model.recommend(n=2)) + str(model.similar_items(n=2))
    new_user, new_item = ("new" if isinstance(it[0], str) else 555 for it in (users, items))
    model.fold_in(hamsi.Ratings([new_user, users[0]] * 2, [items[0], *[new_item] * 3], [1.0] * 4))
    assert np.isfinite(model.predict([new_user], [new_item], clip=False)).all()
    return model.predict(users, items)


def _use_on_rows(model):
    if isinstance(model, hamsi.TableClassifier):
        inputs = [{it.name: ["Rize", "?"] for it in model.encoding_.categories}]
        inputs[0] |= {it.name: [1.0, np.nan] for it in model.encoding_.numbers}
    else:
        inputs = [np.ones((2, model.n_features_in_)), sparse.eye_array(2, model.n_features_in_)]
    for rows in inputs:
        scores = getattr(model, "predict_proba", getattr(model, "decision_function", model.predict))
        assert np.isfinite(scores(rows)).all()
    return model.predict(inputs[0])


def choose(options, path):
    """By the file's bytes, so that the file alone repeats a finding."""
    return options[zlib.crc32(path.read_bytes()) % len(options)]


def _compare_with_row_by_row(read):
    """DuckDB's scan and casts are checked by Python's csv module and the conversion of text."""
    with patch.object(Scan, "is_safe", autospec=True, side_effect=Scan.is_safe) as is_safe:
        if (in_place := _unless_refused(read)) is None or not is_safe.called:
            return in_place is not None
        is_safe.side_effect = lambda *_: False
        with patch.object(text_table, "choose_cast", return_value=None):
            row_by_row = _unless_refused(read)
    assert row_by_row is not None, "it is refused only when read row by row"
    for ours, theirs in zip(in_place, row_by_row, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    return True


def _unless_refused(action):
    """None after a refusal that hamsi worded itself, and did not just pass on with a prefix."""
    try:
        return action()
    except (ValueError, OSError) as error:
        passed_on = str(error).partition(": ")[2] == str(error.__context__)
        cause = error.__context__ if passed_on and not isinstance(error, ModelFileError) else error
        frame = traceback.extract_tb(cause.__traceback__)[-1]
        ours = Path(frame.filename).is_relative_to(Path(hamsi.__file__).parent)
        if not (ours and frame.line.startswith("raise")) or "allocate" in str(cause):
            raise cause from None
        return None
