"""What `hamsi fit` leaves behind: the model file, the report and the plot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from hamsi.cli.messages import say
from hamsi.io.outputs import check_outputs, check_plot_suffix


@dataclass(frozen=True)
class Delivery:
    """Where a fit's results go. Among several processes, only the root delivers."""

    output: Path | None
    plot: Path | None
    format: str
    save_seen: bool
    quiet: bool
    is_root: bool

    def check(self, checkpoint: Path | None, inputs: Sequence[Path | None]) -> None:
        """Refuse now any file that could not be written after the fit."""
        if self.is_root:
            check_plot_suffix(self.plot)
            check_outputs([self.output, self.plot, checkpoint], inputs)

    def tell(self, message: str) -> None:
        """Show one line of progress."""
        if self.is_root and not self.quiet:
            say(message)

    @contextmanager
    def of(self, model: Any, test: object) -> Iterator[None]:
        """Deliver the model that the block fits, or save what it has reached if Ctrl-C ends it."""
        earlier_report = getattr(model, "report_", None)
        try:
            yield
        except KeyboardInterrupt:
            has_learned = getattr(model, "report_", None) is not earlier_report
            if self.is_root and self.output is not None and has_learned:
                self._save(model, test, path := _free_name(self.output))
                epoch = model.report_.delivered_epoch
                say(f"saved epoch {epoch} to {path}; --warm-start goes on from it")
            raise
        if self.is_root:
            self._deliver(model, test)

    def _deliver(self, model: Any, test: object) -> None:
        if self.output is None:
            self.tell("the model is not saved without --output")
        else:
            self._save(model, test, self.output)
            self.tell(f"saved {self.output}")
        report = model.report_ if test is None else model.evaluate(test)
        lines = report.to_markdown if self.format == "markdown" else report.to_text
        print((report.to_json() if self.format == "json" else lines("--test")).rstrip())
        if self.plot is not None:
            report.plot(self.plot)

    def _save(self, model: Any, test: object, path: Path) -> None:
        if test is not None:
            model.mark_seen(test)
        # How this one command ran should not carry over to a refit in Python.
        estimator, usual = (
            getattr(model, "classifier_", model),
            {"warm_start": False, "verbose": None},
        )
        estimator.set_params(
            **{name: usual[name] for name in usual.keys() & estimator.get_params()}
        )
        model.save(path, seen=self.save_seen)


def _free_name(output: Path) -> Path:
    """Return a path for a half-trained model, which must not replace a finished one."""
    others = (output.with_stem(f"{output.stem}.interrupted-{n}") for n in count(1))
    return next(path for path in others if not path.exists()) if output.exists() else output
