import csv
import sys
import textwrap
from pathlib import Path


def program(source, *arguments):
    """The end of a `run` command line, for a Python script that starts quickly."""
    script = "import json, os, sys, time\n" + textwrap.dedent(source)
    Path("simulator.py").write_text(script, encoding="utf-8")
    return ["--", sys.executable, "-S", "-X", "utf8", "simulator.py", *arguments]


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))
