"""Where a command starts."""

import gc
import sys
from importlib import import_module

UNUSED_MODULES = ("httpx._main", "tornado")
"""httpx and tenacity load these if they can. The first brings Click, Pygments and most of Rich."""


def main(module: str = "nextbest_client.commands.main", name: str = "nextbest-client") -> None:
    """A command is run once for each trial, and nearly all of its time goes on imports."""
    for unused in UNUSED_MODULES:
        sys.modules[unused] = None  # type: ignore[assignment]
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    try:
        import_module(module).app(prog_name=name)
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
