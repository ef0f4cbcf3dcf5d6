import datetime
import unicodedata
import warnings
import zipfile

import pytest

from nextbest_client import integer, ordinal, real
from nextbest_client.tables import Format, TableError, read_cells
from nextbest_client.tables._reading import workbooks
from tests.support.commands import refused

CLEAN = """\
cell,current,min,max,step,locked
N1,6,0,12,3,no
Forlì-2,1.5,1,4,0.5,no
0042,9,0,12,3,yes
"""
PARAMETERS = [integer("N1", 0, 12, 3), real("Forlì-2", 1, 4, 0.5), ordinal("0042", [9])]
BASELINE = {"N1": 6, "Forlì-2": 1.5, "0042": 9}
ITALIAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "".join(change(line.split(",")) + "\n" for line in CLEAN.splitlines())


FORMS = {
    "clean": CLEAN,
    "decimal commas": ITALIAN,
    "tabs": CLEAN.replace(",", "\t"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "a title": "Tilts, May;;\n;;\n" + ITALIAN + ";;;;;\n",
    "a separator line": "sep=;\n" + ITALIAN,
    "two header rows": "Cell,Tilt,,,,\n" + CLEAN,
    "a total and remarks": "```csv\n" + CLEAN + "Total,16.5,1,28,6.5,\n```\n",
    "spaces and capitals": each_line(" , ".join).replace("step", "STEP").replace("yes", "Yes"),
    "padded quotes": each_line(lambda fields: ", ".join(f'"{field}"' for field in fields)),
    "columns reversed": each_line(lambda fields: ",".join(reversed(fields))),
    "a trailing separator": CLEAN.replace("no\n", "no,\n").replace("yes\n", "yes,\n"),
    "other headings": CLEAN.replace("cell,current", "Cell_Name,Current tilt (°)"),
    "lesser synonyms": "Cell,Live (deg),min,max,step,locked,name,tilt" + CLEAN[CLEAN.index("\n") :],
    "units and exponents": CLEAN.replace("N1,6,0,12", "N1,6°,0.0,1.2E+01"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "two files joined": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_typed(saved, form):
    cells = read_cells(saved(FORMS[form]))
    assert (cells.parameters, cells.baseline) == (PARAMETERS, BASELINE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_table_reads_the_same_in_each_of_excels_encodings(saved, encoding):
    assert read_cells(saved(ITALIAN, encoding=encoding)).baseline == BASELINE


@pytest.mark.parametrize("name", ["€", "Ω", "→ ±", "基站", "encoding: cp1252 É"])
def test_utf_8_is_never_taken_for_a_code_page(saved, name):
    assert read_cells(saved(f"cell\n{name}\n"), low=0, high=1, step=1).names == [name]


def test_a_file_that_contradicts_its_byte_order_mark_is_refused(saved):
    path = saved(ITALIAN, encoding="utf-8-sig")
    path.write_bytes(path.read_bytes().replace("ì".encode(), "ì".encode("cp1252")))
    with pytest.raises(TableError, match="--encoding"):
        read_cells(path)


def test_a_range_for_all_cells_must_be_finite(saved):
    with pytest.raises(ValueError, match="finite"):
        read_cells(saved("cell\nN1\n"), low=0, high=float("inf"), step=1)


def test_another_code_page_can_be_named(saved):
    path = saved(CLEAN.replace("Forlì-2", "Łódź"), encoding="cp1250")
    assert "Łódź" in read_cells(path, format=Format(encoding="cp1250")).names


def test_the_summary_says_what_was_read_and_left_out(saved):
    path = saved("May\nName;Tilt;Height\nN1;7;30\nN1;7;30\nTotal;14;60\n", encoding="utf-16")
    assert str(read_cells(path, low=0, high=12, step=3).summary).splitlines() == [
        f"{path} (UTF-16, semicolons): 1 cell, with live values",
        "  Read 'Name' as cell, 'Tilt' as current.",
        "  Columns not used: 'Height'.",
        "  Left out 1 row (1): above the header.",
        "  Left out 1 row (4): the same as an earlier row.",
        "  Left out 1 row (5): a total or a mean, not a cell.",
        "  Live values outside min, max and step: 'N1'.",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("N1,6", "N1,six", "row 2, column 'current': 'six' is not a number"),
        ("N1,6", "N1,", "row 2, column 'current': is empty"),
        ("N1,6", "N1,1e999", "row 2, column 'current': '1e999' is not a number"),
        ("N1,6,0", "N1,6,13", "row 2, column 'min': the min, 13, is above the max, 12"),
        ("3,no", "0,no", "row 2, column 'step': a step of 0 leads nowhere"),
        ("yes", "maybe", "row 4, column 'locked': 'maybe' is neither yes nor no"),
        ("0042", "N1", "row 4, column 'cell': 'N1' is in row 2 already"),
        ("0042", "2.22E+14", "row 4, column 'cell': a spreadsheet has turned a name into"),
        ("1.5,1,4,0.5,no", "1,5,1,4,1,", "row 3: has 7 fields for 6 headings.*decimal comma"),
        ("N1", '"N1', "row 2: a quotation mark is out of place"),
        ("locked", "min", "row 1, column 'min': both column 3 and column 6 are headed like"),
        ("cell,", "antenna,", "row 1: there is no column 'cell'.*'antenna'.*--cell-column"),
        ("step", "passo", "there is no column 'step'.*--step-column"),
        ("locked\n", "locked\n,deg,deg,deg,deg,\n", "row 2.*If this row holds units"),
        (CLEAN, "", "the file is empty"),
    ],
)
def test_an_error_names_the_file_the_row_and_the_column(saved, old, new, message):
    with pytest.raises(TableError, match=rf"table\.csv[,:] {message}"):
        read_cells(saved(CLEAN.replace(old, new)))


def test_a_workbooks_table_is_found_on_its_sheet_and_keeps_its_row_numbers(workbook):
    header = [None, "cell", "current", "min", "max", "step", "locked"]
    rows = [[], header, [None, 101, 0.1 + 0.2 + 0.2, 0, "1,5", 0.5, False], [None, "B", 3]]
    with pytest.raises(TableError, match="row 4, column 'min': is empty"):
        read_cells(workbook(Notes=[["Tilts"]], Cells=rows))
    cells = read_cells(workbook(Notes=[["Tilts"]], Cells=rows[:3]))
    assert (cells.parameters, cells.baseline) == ([real("101", 0, 1.5, 0.5)], {"101": 0.5})


def test_two_sheets_that_would_do_must_be_told_apart(workbook):
    header = ["cell", "min", "max", "step"]
    path = workbook(North=[header, ["N1", 0, 2, 1]], South=[header, ["S1", 0, 2, 1]])
    with pytest.raises(TableError, match="'North', 'South' all have the columns"):
        read_cells(path)
    assert read_cells(path, format=Format(sheet="south")).names == ["S1"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([datetime.date(2026, 3, 1), 2], "column 'cell': a spreadsheet has turned a name into"),
        (["N1", "#REF!"], "column 'min': '#REF!' is not a number"),
    ],
)
def test_what_a_spreadsheet_has_damaged_is_refused(workbook, row, message):
    with pytest.raises(TableError, match=message):
        read_cells(workbook(Cells=[["cell", "min"], row]), low=0, high=4, step=1)


def test_a_broken_or_missing_file_is_an_error_with_its_name(saved, tmp_path):
    with pytest.raises(TableError, match=r"cut\.xlsx: cannot be opened as a workbook"):
        read_cells(saved("PK\x03\x04 cut short", "cut.xlsx"))
    with pytest.raises(TableError, match=r"gone\.csv: cannot be read"):
        read_cells(tmp_path / "gone.csv")


def test_every_bad_row_is_counted(saved):
    rows = "".join(f"N{number},{'' if number else 'high'}\n" for number in range(53))
    options = ["--min", 0, "--max", 9, "--step", 1]
    printed = refused("create", "--cells", saved("cell,tilt\n" + rows), *options)
    assert "row 2, column 'tilt': 'high' is not a number. In all, 53 rows cannot be" in printed
    assert "row 3, column 'tilt': is empty. The same in 51 more rows: 4 to 54." in printed


@pytest.fixture(params=[False, workbooks.KEEPS_ERRORS], ids=["as on 3.10", "this Python"])
def calamine(request, monkeypatch):
    monkeypatch.setattr(workbooks, "KEEPS_ERRORS", request.param)
    warnings.filterwarnings("ignore", "The default load_merged_cells")


@pytest.mark.usefixtures("calamine")
@pytest.mark.parametrize(("field", "text"), [("#REF!", "#REF!"), ("=B2>3", "#NOT CALCULATED")])
def test_a_broken_formula_unlocks_no_cell(workbook, field, text):
    path = workbook(Cells=[["cell", "current", "locked"], ["N1", 4, field], ["N2", 2, None]])
    options = ["--min", 0, "--max", 9, "--step", 1]
    printed = refused("create", "--cells", path, *options)
    assert printed.endswith(f"row 2, column 'locked': '{text}' is neither yes nor no.\n")


@pytest.mark.usefixtures("calamine")
def test_an_error_in_an_open_document_unlocks_no_cell(tmp_path):
    plain = 'office:value-type="string"'
    error = f'{plain} office:string-value="" calcext:value-type="error"'
    rows = [
        [(plain, "cell"), (plain, "current"), (plain, "locked")],
        [(plain, "N1"), (plain, "4"), (error, "#REF!")],
    ]
    cell = "<table:table-cell {}><text:p>{}</text:p></table:table-cell>"
    lines = ("".join(cell.format(*each) for each in row) for row in rows)
    table = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Cells">{table}</table:table>')
    with pytest.raises(TableError, match="'#REF!' is neither yes nor no"):
        read_cells(tmp_path / "book.ods", low=0, high=9, step=1)


def test_a_binary_workbook_is_refused_where_its_errors_would_be_lost(saved, monkeypatch):
    monkeypatch.setattr(workbooks, "KEEPS_ERRORS", False)
    with pytest.raises(TableError, match=r"Save it as \.xlsx"):
        read_cells(saved("\xd0\xcf\x11\xe0", "old.xls", "latin-1"))
