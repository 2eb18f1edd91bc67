"""The process of `hamsi` and of `python -m hamsi`."""

import gc


def run() -> int:
    """Run the command. Searches for garbage among the modules would take a fifth of a short one."""
    gc.set_threshold(200_000)  # The imports make fewer objects than this.
    from hamsi.cli import main

    try:
        return main()
    finally:
        gc.freeze()  # The interpreter's exit still runs its handlers and flushes its streams.


if __name__ == "__main__":
    raise SystemExit(run())
