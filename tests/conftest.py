import os
import signal
from pathlib import Path

import matplotlib as mpl
import pytest
from hypothesis import settings

from hamsi.data.synthetic import synthetic_ratings

mpl.use("Agg")
# A shell starts a background job with Ctrl-C ignored, but several tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets. Tests that need it are skipped without it."""
    if not os.environ.get("HAMSI_DATA"):
        pytest.skip("HAMSI_DATA is not set")
    return Path(os.environ["HAMSI_DATA"])


@pytest.fixture(scope="session")
def ratings():
    return synthetic_ratings(users=400, items=200, ratings=24_000, seed=1)


@pytest.fixture(scope="session")
def train(ratings):
    return ratings.split(0.1, seed=0)[0]


@pytest.fixture(scope="session")
def held_out(ratings):
    return ratings.split(0.1, seed=0)[1]
