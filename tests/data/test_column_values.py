from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from hamsi.data.named_columns import NamedColumns


def typed(column, categorical=()):
    return NamedColumns.of({"{a}": column}).typed(categorical, infer=True).columns["{a}"]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([1, None, 2.5], [1, nan, 2.5]),
        ([" 1e3", "", "?", "NA", "-", "-.5"], [1000, nan, nan, nan, nan, -0.5]),
        ([True, None, False], [1, nan, 0]),
        (["TRUE", "false"], [1, 0]),
        (pd.Series([True, None], dtype="boolean"), [1, nan]),
        (np.ma.array([1, 2], mask=[True, False]), [nan, 2]),
        ([date(1970, 1, 3), None, "1970-01-01T15:00+03:00"], [2, nan, 0.5]),
        (pd.Series(pd.to_datetime(["1970-01-02 12:00", None])), [1.5, nan]),
        (pl.Series([date(1970, 1, 3), None]), [2, nan]),
        (pd.Series(pd.to_timedelta(["36h", None])), [1.5, nan]),
    ],
)
def test_numbers(column, expected):
    assert_array_equal(typed(column), expected)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["a ", None, nan, pd.NA, "n/a", "None", "A"], ["a", "", "", "", "", "None", "A"]),
        (["06100", "34000"], ["06100", "34000"]),
        (["low", "high", 3], ["low", "high", "3"]),
        (pd.Series([1, 2, None], dtype="category"), ["1", "2", ""]),
        (np.array([nan, nan]), ["", ""]),
    ],
)
def test_categories(column, expected):
    assert typed(column).decode().tolist() == expected


def test_large_integers_stay_apart_as_categories():
    assert typed(np.array([2**60, 2**60 + 1]), ["{a}"]).texts == (str(2**60), str(2**60 + 1))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2", "3 kg"], "row 2: the '{a}' cell '3 kg' is not a number; .* categorical="),
        (["1,5", "2,5"], "row 0: .* '1,5' is not a number"),
        (["$5", "$1,200"], "row 0: .* is not a number"),
        (np.array([1, np.inf]), "row 1: the '{a}' cell inf is not a finite"),
        ([[1], [2, 3]], "holds neither numbers nor text"),
    ],
)
def test_doubtful_numbers_are_refused_and_not_taken_for_categories(column, message):
    with pytest.raises((ValueError, TypeError), match=message):
        typed(column)
