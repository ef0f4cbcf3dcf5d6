import pytest

from nextbest_client.tables import Format, TableError, read_adjacency, read_kpis

CELLS = ["N1", "N2", "0042", "1.10"]


def weights(path, cells=CELLS, **options):
    edges = read_adjacency(path, cells, **options).graph["edges"]
    return {(edge["source"], edge["target"]): edge["weight"] for edge in edges}


def test_a_planning_tools_columns_are_recognised(saved):
    path = saved(
        "Reference,Adjacent,Distance (Km),NumPixelsAdjacent [#],PercPixelsAdjacent [%]\n"
        "N1,N2,0.4,77,38.5\nN2,N1,0.4,12,6%\nN2,FAR,9,1,0.5\nN1,N1,0,200,100\nN1,0042,1,0,0\n"
    )
    assert weights(path) == {("N1", "N2"): 38.5, ("N2", "N1"): 6}
    assert read_adjacency(path, CELLS).summary.left_out == {
        "a cell outside the study": [4],
        "from a cell to itself": [5],
        "no weight, or a weight of 0": [6],
    }


def test_named_columns_are_read_and_repeated_pairs_add_up(saved):
    path = saved("Day,Own,Other,Attempts\nMon,N1,N2,30\nTue,N1,N2,12\nTue,N1,,5\n")
    columns = {"source_column": "own", "target_column": "Other", "weight_column": "attempts"}
    assert weights(path, **columns) == {("N1", "N2"): 42}


def test_numbers_under_an_unknown_heading_are_not_passed_over(saved):
    path = saved("source,target,attempts\nN1,N2,30\n")
    with pytest.raises(TableError, match=r"numbers under 'attempts'.*--weight-column"):
        weights(path)
    assert weights(path, weighted=False) == {("N1", "N2"): 1}
    assert weights(saved("source,target\nN1,N2\n")) == {("N1", "N2"): 1}


def test_names_that_a_spreadsheet_respelled_find_their_cells(workbook):
    path = workbook(Edges=[["source", "target"], [42, "n1 "], [1.1, "N2"]])
    assert set(weights(path)) == {("0042", "N1"), ("1.10", "N2")}
    assert "Took '42' for '0042'" in str(read_adjacency(path, CELLS).summary)


def test_a_file_that_kept_its_zeros_is_taken_at_its_word(saved):
    assert set(weights(saved("source,target\n1.10,N1\n1.1,N2\n"))) == {("1.10", "N1")}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("42,N1,1\n", "row 2, column 'source': '42' could be any of '0042', '042'"),
        ("N1,N2,-3\n", "row 2, column 'weight': -3 is below 0"),
        ("X1,X2,1\n", "no row joins two of the study's cells.*'X1'.*'N1'"),
        ("N1,N2,1\n,0042,1\n,1.10,1\n", "row 3, column 'source': is empty, in 2 rows"),
    ],
)
def test_an_adjacency_that_cannot_be_trusted_is_refused(saved, rows, message):
    with pytest.raises(TableError, match=message):
        weights(saved("source,target,weight\n" + rows), [*CELLS, "042"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cell,kpi\nA,1.250\n", 1.25),
        ("cell;kpi\nA;1.250\nB;0.5\n", 1.25),
        ("cell;kpi\nA;1.250\nB;0,5\n", 1250),
        ("cell;kpi\nA;1,250\nB;0,5\n", 1.25),
        ('cell,kpi\nA,"1,250"\nB,0.5\n', 1250),
        ("cell;kpi\nA;1\u00a0250,5\n", 1250.5),
        ("cell;kpi\nA;\u22121.250.000\n", -1250000),
    ],
)
def test_the_rest_of_a_table_says_what_a_mark_means(saved, text, expected):
    assert read_kpis(saved(text), "kpi").parts["A"] == expected


def test_a_mark_that_could_mean_either_has_to_be_explained(saved):
    path = saved("cell;kpi\nA;1.250\nB;3\n")
    with pytest.raises(TableError, match=r"row 2, column 'kpi': '1.250' could be 1.25 or 1250"):
        read_kpis(path, "kpi")
    assert read_kpis(path, "kpi", format=Format(decimal=",")).parts == {"A": 1250, "B": 3}


def test_kpis_come_from_the_objectives_column_without_totals_or_gaps(saved):
    path = saved("Cell,Load,Reward\n42,1,0.5\nOUTER,2,0.25\nN2,3,NaN\nTotal,6,0.75\n")
    kpis = read_kpis(path, "reward", cells=CELLS)
    assert (kpis.parts, kpis.absent) == ({"0042": 0.5, "OUTER": 0.25}, ["N2", "N1", "1.10"])
    assert read_kpis(path, "reward", "load").parts["N2"] == 3
    with pytest.raises(TableError, match="there is no column 'quality'"):
        read_kpis(path, "quality")


def test_a_parameter_that_is_named_like_a_total_keeps_its_part(saved):
    path = saved("cell,reward\nmean,1\nsd,2\nTotal,3\n")
    assert read_kpis(path, "reward", cells=["mean", "sd"]).parts == {"mean": 1, "sd": 2}


def test_a_lone_kpi_may_have_any_heading_but_a_cell_only_one_row(saved):
    assert read_kpis(saved("cell,Mbit/s\nN1,2\n"), "reward").parts == {"N1": 2}
    with pytest.raises(TableError, match="row 3, column 'cell': 'N1' is in row 2 already"):
        read_kpis(saved("cell,reward\nN1,2\nn1,3\n"), "reward", cells=CELLS)
