import openpyxl
import pytest

from nextbest_client import Client


@pytest.fixture
def saved(tmp_path):
    """Writes text to a file, and returns its path."""

    def save(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Writes a workbook with a sheet of rows for each keyword, and returns its path."""

    def save(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected
