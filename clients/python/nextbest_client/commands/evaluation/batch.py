"""The results of many trials, from a file or standard input."""

import sys
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from ..._values import JSON
from ...tables._reading.files import read_bytes, text_in
from ...tables._spec_file import parse_json
from ..common import ExitCode, fail


def read_batch(path: Path, encoding: str | None) -> list[JSON]:
    """JSON lines, or one list, which may be under `results` as in the HTTP API."""
    data = sys.stdin.buffer.read() if str(path) == "-" else read_bytes(path)
    text = text_in(str(path), data, encoding)
    try:
        whole = parse_json(text)
    except (ValueError, RecursionError) as error:
        # Anything but a second value is a fault within the first, which may span many lines.
        if not (isinstance(error, JSONDecodeError) and error.msg == "Extra data"):
            fail(f"{path}: cannot be read as JSON: {error}.", ExitCode.USAGE)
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
        cause = (
            f"{error.msg}: column {error.colno}" if isinstance(error, JSONDecodeError) else error
        )
        fail(f"{path}: line {number} is not a tell's JSON: {cause}.", ExitCode.USAGE)
