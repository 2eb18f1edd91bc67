"""What a command tells its user on standard error, while standard output holds the results."""

import sys


def say(message: str) -> None:
    """Show one line of progress."""
    print(f"hamsi: {message}", file=sys.stderr)
