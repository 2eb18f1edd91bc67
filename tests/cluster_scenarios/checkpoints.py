"""Fits that save checkpoints, and resume from them."""

from functools import partial
from unittest.mock import Mock, patch

import hamsi
from cluster_scenarios.common import fit_ratings, fit_table, full_batch, network, with_warnings
from cluster_scenarios.registry import scenario
from hamsi import LinearSVM, MatrixFactorization
from hamsi.io import model_files
from hamsi.solvers import Lbfgs
from small_data import ratings


class CrashError(Exception):
    pass


def crash_at(epoch):
    def callback(end):
        if end.epoch == epoch:
            raise CrashError

    return callback


def resumed(place, fit, name):
    """An unbroken fit's model, that of one broken off twice, and the epochs of its last part."""
    checkpoint, epochs = hamsi.Checkpoint(place.folder / name, every=0), []
    for epoch in 2, 5:
        try:
            fit(place, checkpoint=checkpoint, callbacks=crash_at(epoch))
        except CrashError:
            continue
    again = fit(place, checkpoint=checkpoint, callbacks=lambda end: epochs.append(end.epoch))
    return fit(place), again, epochs


RESUMED = {
    "resumed_ratings": partial(
        fit_ratings, model=partial(MatrixFactorization, 6, tol=1e-5), validation=0.1
    ),
    "resumed_svm": partial(fit_table, model=partial(LinearSVM, solver=Lbfgs(), max_epochs=12)),
    "resumed_network": partial(
        fit_table, model=partial(network, max_epochs=7, early_stopping=True)
    ),
}
for name, fit in RESUMED.items():
    scenario(partial(resumed, fit=fit, name=name), name)


@scenario
def other_data_in_one(place):
    (own,) = place.of(ratings()[0])
    for part in own, own[place.is_last :]:
        full_batch().fit(part, checkpoint=place.folder / "other", comm=place.comm)


@scenario
def full_disk_in_one(place):
    write = Mock(side_effect=OSError(28, "No space left")) if place.is_last else model_files.write
    with patch.object(model_files, "write", write):
        return with_warnings(lambda: fit_ratings(place, full_batch, checkpoint=place.folder / "x"))


@scenario
def lost_part(place):
    fit_ratings(place, full_batch, checkpoint=place.folder / "lost")
    (place.folder / f"lost.{place.rank}-a").unlink(missing_ok=True)
    return fit_ratings(place, full_batch, checkpoint=place.folder / "lost")
