"""Writes the blocking client from the asyncio one. Run it after any change under `_asyncio/`.

Both then consist of plain methods, and the logic is written once.
"""

import re
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent / "nextbest_client"
SOURCE, TARGET = PACKAGE / "_asyncio", PACKAGE / "_blocking"
RULES = [
    # What is handed to a thread, so as not to hold up the loop, is simply called.
    (r"\b(?:in_thread|entered_in_thread|start_thread|Starting)\(\s*([\w.]+),?", r"\1("),
    (r"\bresult_of\(([\w.]+)\)", r"\1"),
    (r"\bStarting\[(.*?)\]", r"\1"),
    (r"\b(?:async|await) ", ""),
    (r"\bAsync(?=[A-Z])|(?<=\b_)async_", ""),
    (r"(?<![a-z])a(?=(?:enter__|exit__|close|closing|read|iter_bytes)\b)", ""),
    (r"\basyncio\.sleep\b", "time.sleep"),
    (r"(?m)^import asyncio$", "import time"),
]


def blocking_modules() -> dict[Path, str]:
    modules = {TARGET / "__init__.py": '"""The blocking client."""\n'}
    for source in sorted(SOURCE.glob("[!_]*.py")):
        text, target = source.read_text(encoding="utf-8"), TARGET / source.name
        for pattern, replacement in RULES:
            text = re.sub(pattern, replacement, text)
        notice = f"# Generated from _asyncio/{source.name} by generate_blocking.py. Do not edit.\n"
        text = _ruff(
            ["check", "--fix-only", "--select", "F401,F811,I,UP034"], target, notice + text
        )
        modules[target] = _ruff(["format"], target, text)
    return modules


def _ruff(arguments: list[str], path: Path, text: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--quiet", "--stdin-filename", str(path)]
    return subprocess.check_output(command, input=text, encoding="utf-8")


if __name__ == "__main__":
    for path, text in blocking_modules().items():
        path.write_text(text, encoding="utf-8", newline="\n")
