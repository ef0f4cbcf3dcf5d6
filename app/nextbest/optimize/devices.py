"""Choosing the torch device that the mathematics runs on."""

import re

import torch


def pick_device(name: str) -> torch.device:
    """The device called `auto`, `cpu`, `cuda` or `cuda:N`; `auto` is a GPU if there is one."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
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
