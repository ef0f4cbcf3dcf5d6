import nbformat
from nbclient import NotebookClient

from tests.support.pages import ROOT

FIGURE = "application/vnd.plotly.v1+json"


def test_the_notebook_runs_and_shows_a_summary_and_every_figure(server, monkeypatch, tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("NEXTBEST_URL", server.url)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [each for cell in notebook.cells for each in cell.get("outputs", ())]
    summary, *shown = (each["data"] for each in outputs if "data" in each)
    assert "maximize accuracy, minimize cost" in summary["text/html"]
    figures = [each[FIGURE] for each in shown if FIGURE in each]
    assert [each["layout"]["xaxis"]["title"]["text"] for each in figures] == [
        "Trial",
        "Share of the variation in accuracy",
        "rate",
        "cost (minimize)",
        "Step",
    ]
    assert all(each["data"] for each in figures)
