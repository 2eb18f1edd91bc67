"""A classifier's test scores, each with its interval and with what no skill would score."""

import numpy as np
from scipy import special, stats

from hamsi._types import Array, Mask, Vector
from hamsi.metrics.scores import Scores

Estimate = tuple[float, tuple[float, float] | None]

_UPPER_QUANTILE = 0.975
_Z = float(special.ndtri(_UPPER_QUANTILE))
_METHODS = {
    "accuracy": "Wilson for accuracy",
    "log_loss": "Student's t for log loss",
    "auc": "DeLong for AUC",
}


def score_classes(
    classes: Array,
    decisions: Vector,
    log_probabilities: Vector | None,
    training_shares: Vector,
    mean_loss: float,
) -> Scores:
    """Return accuracy, log loss if there are probabilities, and AUC if two classes occur.

    Args:
        classes: The true classes, as positions among the model's labels.
        decisions: The model's `decision_function`.
        training_shares: The classes' shares, which a model with no skill gives for every row.
        mean_loss: The loss that training minimized, to set beside the training and validation ones.
    """
    rows = len(classes)
    predicted = decisions > 0 if decisions.ndim == 1 else decisions.argmax(axis=1)
    accuracy = float(np.mean(predicted == classes))
    estimates: dict[str, Estimate] = {"accuracy": (accuracy, _wilson(accuracy, rows))}
    if log_probabilities is not None:
        estimates["log_loss"] = _mean(-log_probabilities[np.arange(rows), classes].astype(float))
    if np.ptp(classes) > 0:
        # A softmax's scores compare only within a row, while its probabilities compare across rows.
        ranked = (
            decisions if decisions.ndim == 1 or log_probabilities is None else log_probabilities
        )
        estimates["auc"] = _auc(classes, ranked)

    intervals = {name: ends for name, (_, ends) in estimates.items() if ends}
    baselines = _no_skill(classes, training_shares)
    return Scores(
        metrics={name: value for name, (value, _) in estimates.items()} | {"mean_loss": mean_loss},
        counts={"rows": rows},
        intervals=intervals,
        baselines={name: value for name, value in baselines.items() if name in estimates},
        interval_method=", ".join(_METHODS[name] for name in intervals),
    )


def _no_skill(classes: Array, shares: Vector) -> dict[str, float]:
    # A class whose rows all had weight 0 has no share, and JSON has no infinity.
    losses = -np.log(np.maximum(shares, np.finfo(float).eps))
    return {
        "accuracy": float(np.mean(classes == shares.argmax())),
        "log_loss": float(losses[classes].mean()),
        "auc": 0.5,
    }


def _wilson(share: float, trials: int) -> tuple[float, float]:
    pull = _Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = float(np.sqrt(pull * share * (1 - share) + pull**2 / 4)) / (1 + pull)
    return max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))


def _mean(losses: Vector) -> Estimate:
    mean, rows = float(losses.mean()), len(losses)
    if rows < 2:
        return mean, None
    reach = float(special.stdtrit(rows - 1, _UPPER_QUANTILE) * losses.std(ddof=1) / np.sqrt(rows))
    return mean, (max(0.0, mean - reach), mean + reach)


def _auc(classes: Array, scores: Vector) -> Estimate:
    """Return the mean of each class's AUC against the rest, over the classes that occur.

    The classes' areas come from the same rows, so each row's effects on them are averaged before
    they are squared. With two classes this is DeLong's variance.
    """
    present, counts = np.unique(classes, return_counts=True)
    if scores.ndim == 1:
        parts = [_area_and_effects(classes == 1, scores)]
    else:
        parts = [_area_and_effects(classes == one, scores[:, one]) for one in present]
    area = float(np.mean([area for area, _ in parts]))
    error = float(np.linalg.norm(sum(effects for _, effects in parts))) / len(parts)
    if error == 0 or counts.min() < 2:
        # The rows show no spread, as when a few are ranked perfectly, but that is not certainty:
        # take the largest variance that an AUC can have, area (1 - area) / the smaller class.
        return area, _wilson(area, int(counts.min()))
    # On the logit scale, which keeps the ends between 0 and 1.
    reach = _Z * error / (area * (1 - area))
    low, high = special.expit(special.logit(area) + np.array([-reach, reach])).tolist()
    return area, (low, high)


def _area_and_effects(positive: Mask, scores: Vector) -> tuple[float, Vector]:
    ranks = stats.rankdata(scores).astype(float)
    hits, misses = int(positive.sum()), int((~positive).sum())
    # For each row, the share of the other side that it is in the right order with. Ties count half.
    of_hits = (ranks[positive] - stats.rankdata(scores[positive])) / misses
    of_misses = 1 - (ranks[~positive] - stats.rankdata(scores[~positive])) / hits
    area = float(of_hits.mean())
    effects = np.empty(len(scores))
    effects[positive] = (of_hits - area) / np.sqrt(hits * max(hits - 1, 1))
    effects[~positive] = (of_misses - area) / np.sqrt(misses * max(misses - 1, 1))
    return area, effects
