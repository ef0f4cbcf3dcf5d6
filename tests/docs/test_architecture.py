"""The page's recipe for a new acquisition function, followed to the letter in a copy."""

import os
import re
import shutil
import subprocess
import sys

from tests.support.pages import ROOT, snippets

PROGRAM = """
from benchmarks.methods.local_study import LocalStudy
from nextbest.optimize.acquisition.lower_bound import LowerBound

scored, of_moments = [], LowerBound.of_moments
LowerBound.of_moments = lambda *given: scored.append(1) or of_moments(*given)
study = LocalStudy(
    parameters=[{"name": "x", "type": "integer", "low": 0, "high": 30}],
    objectives={"y": "minimize"},
    algorithm={"acquisition": "lcb", "initial_trials": 6},
    seed=0,
)
for _ in range(12):
    (asked,) = study.ask()
    study.tell(asked, {"value": (asked[0]["x"] - 17) ** 2})
print(bool(scored), study.best()[0][0])
"""


def test_one_file_and_one_row_add_an_acquisition_function(tmp_path):
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    (source,), (row,) = (
        snippets("docs/architecture.md", "python"),
        re.findall(r"`(Row\(.*?\))`", page),
    )
    package = shutil.copytree(ROOT / "app" / "nextbest", tmp_path / "nextbest") / "optimize"
    (package / "acquisition" / "lower_bound.py").write_text(source)
    tables = (package / "strategy.py").read_text(encoding="utf-8")
    added = re.sub(r"(?s)(\nACQUISITIONS = \(.*?\n)\)", rf"\1    {row},\n)", tables, count=1)
    (package / "strategy.py").write_text(added, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT)))}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert printed == "True {'x': 17}\n"
