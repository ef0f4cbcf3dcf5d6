"""The manual's code blocks. `tests/docs/test_pages.py` checks that tests fetch them all."""

import os
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def snippets(page, language):
    """All of a page's blocks in that language. Name both as literals, and use every block."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found, f"{page} has no {language} snippet"
    return found


def commands(*blocks):
    """The words of each line, without comments."""
    return [shlex.split(line, comments=True) for line in "".join(blocks).splitlines()]


def dry_run(make_command, folder=ROOT):
    """The commands that a `make` command would run."""
    program, *arguments = make_command
    assert program == "make"
    # Without the settings of a `make test` that this may be running under.
    environment = {"PATH": os.environ["PATH"]}
    printed = subprocess.check_output(
        ["make", "--dry-run", *arguments], cwd=folder, env=environment, text=True
    )
    return commands(printed)
