import os
import subprocess
import sys
import zipfile

from tests.support.pages import ROOT

PROGRAM = """
import nextbest, nextbest_client, nextbest_migrations
from nextbest.cli.main import app
for package in (nextbest, nextbest_client, nextbest_migrations):
    print(next(iter(package.__path__)))
app(["migrate"])
"""


def test_the_wheel_holds_server_client_migrations_and_dashboard(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    static = "nextbest/dashboard/static"
    packed, written = (
        [file.name for file in (root / static).iterdir()]
        for root in (tmp_path / "site", ROOT / "app")
    )
    assert sorted(packed) == sorted(written)
    printed = subprocess.check_output(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    *folders, outcome = printed.splitlines()
    assert all(folder.startswith(str(tmp_path)) for folder in folders)
    assert outcome.endswith("was migrated.")
