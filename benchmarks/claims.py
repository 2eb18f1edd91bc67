"""A benchmark's targets beside its figures, and the command that prints them."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    """One target, and what was measured."""

    subject: str
    target: str
    measured: str
    met: bool

    def __str__(self) -> str:
        verdict = "met" if self.met else "MISSED"
        return f"{verdict:<8}{self.subject}: {self.measured} (target: {self.target})"


Section = Callable[[], Iterable[Claim]]


def show(description: str | None, sections: Mapping[str, Section]) -> int:
    """Run the sections that the command line names, or all. The exit code is 1 after any miss."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}; default: all")
    names = parser.parse_args().sections or list(sections)
    if unknown := [name for name in names if name not in sections]:
        parser.error(f"there is no section {unknown[0]!r}, only {', '.join(sections)}")
    all_met = True
    for name in names:
        try:
            for claim in sections[name]():
                print(claim, flush=True)
                all_met &= claim.met
        except (OSError, ImportError, RuntimeError) as error:
            print(f"{'NOT RUN':<8}{name}: {error}", flush=True)
            all_met = False
    return 0 if all_met else 1
