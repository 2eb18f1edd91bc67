"""The test scores that a report holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Scores:
    """Metrics on test data. Each is also an attribute, as in `scores.rmse`.

    Attributes:
        metrics: The value of each metric, by name.
        counts: The number of rows, and of rows that need a remark, by name.
        intervals: The ends of a 95% interval, for the metrics that have one.
        baselines: What a model with no skill scores on the same rows, by metric.
        interval_method: How the intervals were found.
        left_out: How many of the given rows were not scored, since the model had learned from them.
    """

    metrics: Mapping[str, float]
    counts: Mapping[str, int]
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    baselines: Mapping[str, float] = field(default_factory=dict)
    interval_method: str = ""
    left_out: int = 0

    def __getattr__(self, name: str) -> float:
        # Through vars, since pickle and copy ask for attributes before there are any fields.
        for figures in (vars(self).get("metrics", {}), vars(self).get("counts", {})):
            if name in figures:
                return figures[name]  # type: ignore[no-any-return]
        raise AttributeError(f"there is no score named {name!r}")

    def __str__(self) -> str:
        metrics = ", ".join(f"{_title(name)} {value:.4f}" for name, value in self.metrics.items())
        counts = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in self.counts.items())
        return f"{metrics} ({counts})" if metrics else counts

    def facts(self) -> dict[str, str]:
        """Return a labelled line for each metric that has an interval, and one for the method."""
        facts = {}
        for name, (low, high) in self.intervals.items():
            line = f"{self.metrics[name]:.4f} (95% interval {low:.4f} to {high:.4f})"
            if name in self.baselines:
                line += f"; no skill scores {self.baselines[name]:.4f}"
            title = _title(name)
            facts[title[0].upper() + title[1:]] = line
        if self.interval_method:
            facts["Intervals"] = self.interval_method
        return facts


@dataclass(frozen=True)
class RankingScores:
    """The quality of top-k lists, as means over users."""

    precision: float
    recall: float
    ndcg: float

    def __str__(self) -> str:
        return f"precision {self.precision:.4f}, recall {self.recall:.4f}, NDCG {self.ndcg:.4f}"


@dataclass(frozen=True)
class Rankings:
    """A model's top-k lists on test data, beside lists of the most popular unseen items.

    Attributes:
        relevant: The lowest test rating that counts as a hit.
        users: How many users have such a rating.
    """

    k: int
    relevant: float
    users: int
    model: RankingScores
    most_popular: RankingScores


def _title(metric: str) -> str:
    return metric.upper() if len(metric) <= 4 else metric.replace("_", " ")
