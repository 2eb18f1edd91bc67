"""What a command tells its user on standard error and by its exit code."""

import sys

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130


def say(message: str) -> None:
    """Show one line of progress."""
    print(f"hamsi: {message}", file=sys.stderr)
