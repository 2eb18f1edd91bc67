"""Fair races between solvers and libraries: running them, showing them, and comparing two."""

from hamsi.experiments.contenders import Contender
from hamsi.experiments.data import DataSet, Split
from hamsi.experiments.data.ratings import RatingsData
from hamsi.experiments.data.table import TableData
from hamsi.experiments.experiment import Experiment
from hamsi.experiments.gate import Comparison, Verdict, compare
from hamsi.experiments.records import Checkpoint, DataFacts, Metric, Status, Trial
from hamsi.experiments.results import Results
from hamsi.experiments.spec import read_spec
from hamsi.experiments.summary import Summary
from hamsi.experiments.task import Task

__all__ = [
    "Checkpoint",
    "Comparison",
    "Contender",
    "DataFacts",
    "DataSet",
    "Experiment",
    "Metric",
    "RatingsData",
    "Results",
    "Split",
    "Status",
    "Summary",
    "TableData",
    "Task",
    "Trial",
    "Verdict",
    "compare",
    "read_spec",
]
