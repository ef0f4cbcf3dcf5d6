import sys
import time
from collections.abc import Callable
from typing import Any

import psutil

NEXTBEST = [sys.executable, "-m", "nextbest"]


def nextbest_with(module: str, **constants: object) -> list[str]:
    """The command, with other values for some of a module's constants."""
    change = f"import {module} as m; assert vars(m).keys() >= {set(constants)}"
    change += f"; vars(m).update({constants})"
    return [sys.executable, "-c", f"{change}; from nextbest.cli.main import app; app()"]


def wait_until(condition: Callable[[], Any], seconds: float = 60) -> Any:
    """The first true value of `condition()`. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_gone(process: psutil.Process) -> bool:
    try:
        return bool(process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def has_torch(process: psutil.Process) -> bool:
    try:
        return any("libtorch" in mapping.path for mapping in process.memory_maps())
    except psutil.NoSuchProcess:
        return False
