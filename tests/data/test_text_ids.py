"""Every route by which text ids are encoded gives what a plain dict would."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hamsi import MatrixFactorization, Ratings

FORMS = {
    "text array": np.array,
    "strided array": lambda texts: np.array(texts).repeat(2)[::2],
    "bytes": lambda texts: np.char.encode(texts, "utf-8"),
    "objects": lambda texts: np.array(texts, object),
    "NumPy strings as objects": lambda texts: [np.str_(text) for text in texts],
    "pandas": pd.Series,
    "pandas objects": lambda texts: pd.Series(texts, dtype=object),
    "pandas categories": lambda texts: pd.Series(pd.Categorical(texts, sorted({"unused", *texts}))),
    "polars": pl.Series,
    "polars categories": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "polars enum": lambda texts: pl.Series(texts, dtype=pl.Enum(sorted({"unused", *texts}))),
    "arrow": lambda texts: pa.chunked_array([texts[:1], texts[1:]], pa.string()),
    "arrow dictionary": lambda texts: pa.chunked_array([texts]).dictionary_encode(),
}
TEXTS = st.lists(st.text("ab0 ışİ扡", min_size=1, max_size=3), min_size=1, max_size=30)


def assert_encoded(column, texts):
    ratings = Ratings(column, np.arange(len(texts)), np.ones(len(texts)))
    assert ratings.users.tolist() == texts
    assert ratings.user_ids.tolist() == sorted(set(texts))


@pytest.mark.parametrize("form", FORMS)
@given(texts=TEXTS)
def test_texts_are_kept_exactly(form, texts):
    assert_encoded(FORMS[form](texts), texts)


@pytest.mark.parametrize("form", FORMS)
def test_many_distinct_texts(form):
    texts = [f"u{number}" for number in np.random.default_rng(0).integers(5000, size=20_000)]
    assert_encoded(FORMS[form](texts), texts)


def test_text_that_has_no_utf_8_is_kept():
    assert_encoded(["a", "\ud800", "a"], ["a", "\ud800", "a"])


@pytest.mark.parametrize("series", [pd.Series, pl.Series, lambda it: pa.chunked_array([it])])
def test_a_missing_text_names_its_row(series):
    with pytest.raises(ValueError, match="row 1: the user id"):
        Ratings(series(["a", None, "b"]), [1, 2, 3], [1, 2, 3])


def test_categories_of_integers_are_integers():
    table = pd.DataFrame(
        {"user": pd.Categorical([7, 5, 7]), "item": [1, 2, 3], "rating": [1, 2, 3]}
    )
    model = MatrixFactorization(1).fit(table)
    assert model.user_ids_.tolist() == [5, 7]
    assert model.predict(table).tolist() == model.predict([7, 5, 7], [1, 2, 3]).tolist()
