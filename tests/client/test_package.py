import re
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "clients" / "python"


def run_snippets(start_script, page):
    snippets = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    script = start_script("\n".join(snippets))
    output, errors = script.communicate(timeout=200)
    assert (script.returncode, errors) == (0, "")
    return output


def test_the_manual_runs(start_script):
    assert "invalid_request" in run_snippets(start_script, ROOT / "docs" / "python.md")


def test_the_readme_runs(start_script, server, client, monkeypatch):
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    assert "tilt" in run_snippets(start_script, PACKAGE / "README.md")
    assert client.study("mast").counts["complete"] == 8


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
