"""`hamsi info`."""

import platform

import hamsi


def info() -> None:
    """Show the version, the instruction-set level in use, and the default number of threads."""
    from hamsi._native import LEVEL, available_levels
    from hamsi._native.threads import default_jobs, usable_cores

    print(f"hamsi            {hamsi.__version__}")
    print(
        f"python           {platform.python_version()} on {platform.system()} {platform.machine()}"
    )
    print(f"instruction set  {LEVEL} (available: {', '.join(available_levels())})")
    print(f"threads          {default_jobs()} (usable cores: {usable_cores()})")
