"""The results of many trials, from a file or standard input."""

import sys
from pathlib import Path
from typing import Any

from ..._values import JSON
from ...tables._reading.files import decode, read_bytes
from ...tables._spec_file import parse_json
from ..common import ExitCode, fail


def read_batch(path: Path, encoding: str | None) -> list[JSON]:
    """JSON lines, or one list, which may be under `results` as in the HTTP API."""
    data = sys.stdin.buffer.read() if str(path) == "-" else read_bytes(path)
    text = decode(str(path), data, encoding)[0]
    try:
        whole = parse_json(text)
    except (ValueError, RecursionError):
        whole = [
            _parsed(path, n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()
        ]
    tells = whole.get("results", [whole]) if isinstance(whole, dict) else whole
    if not (
        isinstance(tells, list)
        and tells
        and all(isinstance(each, dict) and "trial" in each for each in tells)
    ):
        fail(f'{path}: each result must be like {{"trial": 3, "value": 0.8}}.', ExitCode.USAGE)
    return tells


def _parsed(path: Path, number: int, line: str) -> Any:
    try:
        return parse_json(line)
    except (ValueError, RecursionError) as error:
        fail(f"{path}: line {number} is not a tell's JSON: {error}.", ExitCode.USAGE)
