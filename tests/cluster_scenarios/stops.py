"""Fits that one process brings to an early end."""

import os
import signal
import time
from functools import partial

from cluster_scenarios.common import (
    endless,
    fit_ratings,
    fit_table,
    full_batch,
    network,
)
from cluster_scenarios.registry import scenario
from hamsi.distributed import joined
from small_data import ratings


@scenario
def callback_in_one(place):
    seen = []

    def watch(end):
        seen.append(len(end.model().user_ids_))
        return end.epoch == 3

    return fit_ratings(place, endless, callbacks=watch if place.is_last else None), seen


@scenario
def time_limit_in_one(place):
    """Dropout keeps this fit from converging, however fast the machine."""
    limit = 1.0 if place.is_last else None
    return fit_table(place, partial(network, max_epochs=10**6, tol=0, time_limit=limit))


@scenario
def ctrl_c_in_one(place):
    def press(end):
        if end.epoch == 2 and place.is_last:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.01)

    model = endless()
    try:
        place.fit(model, ratings()[0], callbacks=press)
    except KeyboardInterrupt:
        return model


def raised_by(action):
    try:
        action()
    except KeyboardInterrupt as error:
        return error


@scenario
def ctrl_c_in_the_last_epoch(place):
    def press(end):
        if end.epoch == 6 and place.is_last:
            signal.raise_signal(signal.SIGINT)

    model = full_batch()
    return raised_by(lambda: place.fit(model, ratings()[0], callbacks=press)), model


@scenario
def ctrl_c_within_a_transfer(place):
    def press(first, other):
        signal.raise_signal(signal.SIGINT)
        return first + other

    def work():
        with joined(place.comm) as cluster:
            cluster.allreduce(1, press)

    return raised_by(work)
