"""The `hamsi` command. Each subcommand imports what it needs when it runs, so help is quick."""

import os
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError

import hamsi
from hamsi.cli.bench import bench
from hamsi.cli.compare import compare
from hamsi.cli.demo import demo
from hamsi.cli.fit import fit
from hamsi.cli.flags import as_option
from hamsi.cli.info import info
from hamsi.cli.messages import EXIT_FAILURE, EXIT_INTERRUPTED, EXIT_USAGE, say
from hamsi.cli.predict import predict
from hamsi.cli.recommend import recommend
from hamsi.cli.reproduce import reproduce
from hamsi.errors import Message

app = App(name="hamsi", help=hamsi.__doc__, version=hamsi.__version__, result_action="return_value")
app.suppress_keyboard_interrupt = False  # `main` reports it.
for command in (demo, fit, predict, recommend, bench, compare, reproduce, info):
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit code. A failure is one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        _say("error", error)
        return EXIT_USAGE
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, TypeError, OSError, ArithmeticError, MemoryError, ImportError) as error:
        _say("error", error)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return EXIT_INTERRUPTED


def _say(kind: str, message: object) -> None:
    text = message.spelled(as_option) if isinstance(message, Message) else str(message)
    say(f"{kind}: {' '.join(text.splitlines())}")
