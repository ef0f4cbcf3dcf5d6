"""What the mathematics runs on: a torch device, threads and memory."""

import re

import torch
from threadpoolctl import threadpool_limits

from nextbest.optimize.contract import History, Problem

CPU = torch.device("cpu")

GPU_PAYS_FROM = {"parts": 2**11, "graph": 2**13, "other": 2**17}
"""Trials times free axes, by the model. Under it an ask is hundreds of tiny operations, each of
which a GPU takes longer to launch than a CPU to do. From an earlier version, on an H200."""
KEPT_BLOCK = 2**24


def pick_device(name: str) -> torch.device:
    """The device called `auto`, `cpu`, `cuda` or `cuda:N`; `auto` is a GPU if there is one."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not gpus):
        return CPU
    match = re.fullmatch(r"auto|cuda(?::([0-9]+))?", name)
    if match is None:
        raise ValueError(f"Unknown device {name!r}: use auto, cpu, cuda or cuda:N.")
    index = int(match[1] or 0)
    if index >= gpus:
        raise ValueError(
            f"Device {name!r} is not available: torch {torch.__version__} finds {gpus} CUDA "
            "device(s) here. Use auto or cpu."
        )
    return torch.device("cuda", index)


def gpu_pays(problem: Problem, history: History) -> bool:
    free_axes = sum(axis.size > 1 for axis in problem.axes)
    # The other kernels take all axes in by one matrix product.
    model = "other" if problem.options.kernel != "graph" else "parts" if history.parts else "graph"
    return len(history.points) * free_axes >= GPU_PAYS_FROM[model]


def keep_to_threads(count: int) -> None:
    """Torch gets them all. NumPy and SciPy see only small arrays, and their idle threads spin."""
    threadpool_limits(1, user_api="blas")
    torch.set_num_threads(count)


def keep_freed_memory() -> None:
    """A round frees and takes the same few megabytes many times. Until it has freed a larger block,
    glibc hands them back to the system each time, which takes up to a quarter of the round."""
    torch.empty(KEPT_BLOCK, dtype=torch.uint8)
