"""Runs the commands that a page shows. As a script, records the reference's example replies."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from nextbest.dashboard.files import ASSETS
from tests.dashboard.browser import open_tab
from tests.support.server import Server

REPLIES = ASSETS["replies.json"]
TEXT_LINES = 6


def pasted(commands, folder=None, **variables):
    """The standard output of a shell, with `nextbest` on its path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"} | variables
    done = subprocess.run(
        ["sh", "-ec", commands], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{commands}\n{done.stderr}"
    return done.stdout


def replies_to_the_reference(page, url, **variables):
    """Of each operation's curl command, from the top of the page to the bottom."""
    page.goto(f"{url}/docs")
    page.locator("#ask").wait_for()
    replies = {}
    for operation in page.locator("details:has(.copyable)").all():
        command = operation.locator(".copyable pre").text_content()
        text = pasted(f"{command} --fail", **variables)
        reply = json.loads(text) if text.startswith("{") else text.splitlines(keepends=True)
        if reply:
            name = operation.get_attribute("id")
            replies[name] = reply if isinstance(reply, dict) else "".join(reply[:TEXT_LINES])
    return replies


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "studies.db")) as server,
        open_tab() as tab,
    ):
        recorded = replies_to_the_reference(tab, server.url)
    lines = (f"{json.dumps(name)}: {json.dumps(reply)}" for name, reply in recorded.items())
    REPLIES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
