"""The processor time and memory of the servers that this process has started."""

import re
from pathlib import Path

import psutil


def server_processes() -> list[psutil.Process]:
    return list(psutil.Process().children(recursive=True))


def processor_seconds(processes: list[psutil.Process]) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in processes))


def worker_peak_bytes() -> int:
    """The worker holds torch, which makes it the largest of the server's processes."""
    return max(map(_peak_bytes, server_processes()))


def _peak_bytes(process: psutil.Process) -> int:
    """Only Linux tells another process's peak. Elsewhere, its present size has to do."""
    status = Path(f"/proc/{process.pid}/status")
    if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+) kB", status.read_text())):
        return 1024 * int(peak[1])
    return int(process.memory_info().rss)
