import re
import subprocess
import sys
import zipfile

import pytest

from tests.support.pages import ROOT, snippets

PACKAGE = ROOT / "clients" / "python"


def run_snippets(start_script, blocks):
    script = start_script("\n".join(blocks))
    output, errors = script.communicate(timeout=200)
    # After so few trials, the server may well have something to say of an answer.
    others = re.sub(r"(?m)^\w+, (best|plan|import|prediction): .*\n", "", errors)
    assert (script.returncode, others) == (0, "")
    return output


def test_the_manual_runs(start_script):
    assert "invalid_request" in run_snippets(start_script, snippets("docs/python.md", "python"))


def test_the_readme_runs(start_script, server, client, monkeypatch):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    assert "tilt" in run_snippets(start_script, snippets("clients/python/README.md", "python"))
    assert client.study("mast").counts["complete"] == 8


@pytest.mark.parametrize("module", ["_figures", "_summary", "signoff._content"])
def test_what_is_imported_on_demand_can_be_the_first(module):
    subprocess.run([sys.executable, "-c", f"import nextbest_client.{module}"], check=True)


def test_the_client_builds_alone_and_works_without_the_heavy_packages(
    start_script, server, study, tmp_path
):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=PACKAGE, check=True, capture_output=True)
    [wheel] = tmp_path.glob("nextbest_client-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert "nextbest_client/py.typed" in archive.namelist()

    source = """
        import sys
        wheel, url, name = sys.argv[1:]
        sys.path.insert(0, wheel)
        sys.modules.update(dict.fromkeys(["nextbest", "networkx", "numpy", "pandas", "pydantic"]))
        import nextbest_client
        assert nextbest_client.__file__.startswith(wheel)
        study = nextbest_client.Client(url).study(name)
        study.optimize(lambda parameters: 1, trials=1)
        study.dataframe()
    """
    _, errors = start_script(source, wheel, server.url, study.name).communicate(timeout=200)
    assert errors.endswith("needs pandas: pip install pandas\n")
    assert study.best().metrics == {"score": 1}
