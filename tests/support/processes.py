import sys
import time

import psutil

NEXTBEST = [sys.executable, "-m", "nextbest"]


def wait_until(condition, seconds=60):
    """The first true value of `condition()`. The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def has_torch(process):
    try:
        return any("libtorch" in mapping.path for mapping in process.memory_maps())
    except psutil.NoSuchProcess:
        return False
