"""What `hamsi fit` leaves behind: the model file, the report and the plot."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import hamsi
from hamsi.cli.classifiers import kind_of, trained_part
from hamsi.cli.fitting import Parts
from hamsi.cli.messages import say


@dataclass(frozen=True)
class Delivery:
    """Where a fit's results go. Of a cluster's processes, only the one that `leads` delivers."""

    output: Path | None
    plot: Path | None
    format: str
    save_seen: bool
    quiet: bool
    leads: bool

    def check(self, checkpoint: Path | None, inputs: Sequence[Path | None]) -> None:
        """Refuse now any file that could not be written after the fit."""
        from hamsi.io.outputs import check_outputs, check_plot_suffix

        if self.leads:
            check_plot_suffix(self.plot)
            check_outputs([self.output, self.plot, checkpoint], inputs)

    def tell(self, message: str) -> None:
        """Show one line of progress."""
        if self.leads and not self.quiet:
            say(message)

    @contextmanager
    def of(self, model: Any, parts: Parts) -> Iterator[None]:
        """Deliver the model that the block fits, or save what it has reached if Ctrl-C ends it."""
        earlier_report = getattr(model, "report_", None)
        try:
            yield
        except KeyboardInterrupt:
            report = getattr(model, "report_", None)
            trained = report is not earlier_report and report is not None and report.history
            if self.leads and self.output is not None and trained:
                _correct_report(model, parts)
                self._save(model, parts, path := _free_name(self.output))
                epoch = model.report_.delivered_epoch
                say(f"saved epoch {epoch} to {path}; --warm-start goes on from it")
            raise
        if self.leads:
            _correct_report(model, parts)
            self._deliver(model, parts)

    def _deliver(self, model: Any, parts: Parts) -> None:
        if self.output is None:
            self.tell("the model is not saved without --output")
        else:
            self._save(model, parts, self.output)
            self.tell(f"saved {self.output}")
        report = model.report_ if parts.test is None else model.evaluate(*parts.test)
        print(_as_text(report, self.format).rstrip())
        if self.plot is not None:
            report.plot(self.plot)

    def _save(self, model: Any, parts: Parts, path: Path) -> None:
        """How this one command ran should not carry over to a refit in Python, but names should."""
        import numpy as np

        saved = copy.copy(model)
        vars(trained_part(saved)).update(warm_start=False, verbose=None)
        if parts.feature_names is not None:
            saved.feature_names_in_ = np.array(parts.feature_names, object)
        if kind_of(saved) == "factorization":
            saved.save(path, seen=self.save_seen)
        else:
            saved.save(path)


def _correct_report(model: Any, parts: Parts) -> None:
    if parts.validation_data is not None:
        model.report_ = replace(model.report_, validation_data=parts.validation_data)


def _free_name(output: Path) -> Path:
    """A half-trained model must not replace a finished one."""
    others = (output.with_stem(f"{output.stem}.interrupted-{n}") for n in count(1))
    return next(path for path in others if not path.exists()) if output.exists() else output


def _as_text(report: "hamsi.Report", format: str) -> str:
    if format == "json":
        return report.to_json()
    text = report.to_markdown() if format == "markdown" else repr(report)
    return text.replace("evaluate()", "--test")
