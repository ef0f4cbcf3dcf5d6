"""Rows that sum up others, and rows that only happen to."""

import random

import pytest

from nextbest_client import real
from nextbest_client.tables import TableError, read_cells, read_history, read_kpis

CELLS = ["S1A", "S1B", "S2A", "S2B", "S2C"]
ONE, TWO = "S1A,0.31,10\nS1B,0.77,40\n", "S2A,0.12,20\nS2B,0.58,5\nS2C,0.93,25\n"
ROWS = ONE + TWO
OUTER = "X8,0.44,7\nborder,0.05,3\n"

WITH_TOTALS = {
    "last": ROWS + "Gesamt,2.71,\n",
    "first": "Σ,2.71,100\n" + ROWS,
    "nameless": ROWS + ",2.71,\n",
    "named like a cell": ROWS + "T0T,2.71,100\n",
    "rounded": ROWS + "Total (5 cells),2.7,\n",
    "of unrounded numbers": ROWS + "Total (5 cells),2.72,\n",
    "mean": ROWS + "Media 5 celle,0.542,\n",
    "weighted mean": ROWS + "Network 1,0.6245,\n",
    "mean under hidden weights": ROWS + "Network 1,0.6,100\n",
    "total and mean": ROWS + "Sum,2.71,\nAvg,0.54,\n",
    "mean and total first": "Avg,0.54,\nSum,2.71,\n" + ROWS,
    "subtotals": f"{ONE}S1,1.08,\n{TWO}S2,1.63,\nAll,2.71,\n",
    "subtotals above": f"All,2.71,\nSite 1,1.08,\n{ONE}Site 2,1.63,\n{TWO}",
    "subtotals apart": f"{ROWS}San Marco,1.63,\nRialto,1.08,\n",
    "means by site": f"{ONE}Site 1,0.54,\n{TWO}Site 2,0.5433,\n",
    "weighted means by site": f"{ONE}S1,0.678,50\n{TWO}S2,0.571,50\n",
    "a closing remark": ROWS + "End of report\n",
}


def parts(saved, rows, cells=CELLS, header="cell,kpi,users\n"):
    return list(read_kpis(saved(header + rows), "kpi", cells=cells).parts)


@pytest.mark.parametrize("form", WITH_TOTALS)
def test_rows_that_sum_up_the_cells_are_left_out(saved, form):
    assert parts(saved, WITH_TOTALS[form]) == CELLS


@pytest.mark.parametrize("total", ["Overall,3.2,110\n", "Avg,0.4571,\n"])
def test_a_total_may_include_cells_that_are_not_tuned(saved, total):
    assert parts(saved, ROWS + OUTER + total) == [*CELLS, "X8", "border"]


def test_equal_cells_are_not_each_others_mean(saved):
    rows = "".join(f"{cell},0.3,1\n" for cell in [*CELLS, "S9A", "X8"])
    assert parts(saved, rows + "Avg,0.3,1\n") == [*CELLS, "S9A", "X8"]
    with pytest.raises(TableError, match=r"row 4: 'outer' may be a cell.*--count-row"):
        parts(saved, "east,1,\nwest,1,\nouter,1,\n", ["east", "west"])


WORDS = ["north", "south", "east", "west", "harbour"]


@pytest.mark.parametrize("cells", [CELLS, WORDS], ids=["codes", "words"])
@pytest.mark.parametrize(
    "footer",
    [
        "Sum,2.71\nMean,0.542\nMin,0.12\nMax,0.93\nStd,0.33\n",
        "lowest,0.12\nlower quartile,0.31\nhighest,0.93\n",
        "Network,0.61\n",
        "Overall with indoor,2.9\n",
        "seconds,312.5\n",
        "Median,0.58\nStd,0.03\n",
    ],
)
def test_statistics_that_the_numbers_do_not_explain_are_never_added_in(saved, cells, footer):
    numbers = [0.31, 0.77, 0.12, 0.58, 0.93]
    rows = "".join(f"{cell},{number}\n" for cell, number in zip(cells, numbers, strict=True))
    with pytest.raises(TableError, match=f"row 7: '{footer.partition(',')[0]}'.* may be a cell"):
        parts(saved, rows + footer, cells, "cell,kpi\n")


def test_a_block_of_statistics_shows_even_if_no_row_is_a_parameter(saved):
    with pytest.raises(TableError, match="'Max', 'Std' may be a cell"):
        parts(saved, ROWS + "Max,0.93,\nStd,0.33,\n", ["power"])


def test_a_remainder_that_can_be_no_statistic_counts(saved):
    assert parts(saved, ROWS + "other,0.04,1\n") == [*CELLS, "other"]


def test_several_words_beside_words_are_cells(saved):
    rows = "north,0.31,\nsouth,0.77,\neast,0.12,\nwest,0.48,\nharbour,0.93,\n"
    assert parts(saved, rows, WORDS[:2]) == WORDS


@pytest.mark.parametrize("digits", [0, 1, 3])
def test_no_cell_of_a_large_network_is_taken_for_a_total(saved, digits):
    names = [f"S{site}{sector}" for site in range(20) for sector in "ABC"]
    for seed in range(20):
        draw = random.Random(seed)
        rows = "".join(f"{n},{draw.uniform(0, 9):.{digits}f},{draw.randint(1, 5)}\n" for n in names)
        assert parts(saved, rows, draw.sample(names, 20)) == names


@pytest.mark.parametrize(
    "rows", ["S1A,1.500,4\nS1B,2.250,4\nS2A,1", "S1A,1.500\nS1B,2.250\nS2A,3.1"]
)
def test_a_last_row_that_is_shorter_than_the_others_is_cut_off(saved, rows):
    with pytest.raises(TableError, match="row 4: the file is cut off in the row of 'S2A'"):
        parts(saved, rows)


@pytest.mark.parametrize("last", ["Insgesamt,17,0,30,6", "Moyenne,5.67,0,10,2", ",17,,,"])
def test_a_table_of_cells_loses_its_total(saved, last):
    table = f"cell,current,min,max,step\nN1,4,0,10,2\nN2,6,0,10,2\nN3,7,0,10,2\n{last}\n"
    assert read_cells(saved(table)).names == ["N1", "N2", "N3"]


@pytest.mark.parametrize("last", ["mean,5,0,10,1", "total,10,0,20,1"])
def test_a_parameter_may_be_named_like_a_total(saved, last):
    table = f"name,current,min,max,step\nx1,5,0,10,1\nx2,5,0,10,1\n{last}\n"
    assert len(read_cells(saved(table)).names) == 3


def test_a_row_of_means_is_no_run(saved):
    spec = {"parameters": [real("x", 0, 1)], "objectives": {"y": "maximize"}}
    table = "run,x,y\n1,0.1,3.5\n2,0.2,7.25\n3,0.9,1.5\n{},0.4,4.083\n"
    assert read_history(saved(table.format("Average")), spec).rows == [2, 3, 4]
    assert read_history(saved(table.format(4)), spec).rows == [2, 3, 4, 5]


def with_tasks(*tasks):
    items = {"items": [{"name": task} for task in tasks]}
    return {"parameters": [real("x", 0, 1)], "objectives": {"y": "maximize"}, "tasks": items}


@pytest.mark.parametrize("tasks", [("day", "night"), ("dusks", "night"), ("T1", "T2")])
@pytest.mark.parametrize("line", ["{task},{x},{y}\n", "{x},{task},{y}\n"])
@pytest.mark.parametrize("total", [("", 12.25), (0.4, 4.083)], ids=["sum", "mean"])
def test_a_total_may_have_its_label_among_the_tasks(saved, tasks, line, total):
    rows = [("task", "x", "y"), (tasks[0], 0.1, 3.5), (tasks[1], 0.2, 7.25), (tasks[0], 0.9, 1.5)]
    table = "".join(line.format(task=task, x=x, y=y) for task, x, y in [*rows, ("Total", *total)])
    history = read_history(saved(table), with_tasks(*tasks))
    assert history.rows == [2, 3, 4]
    assert "a total or a mean" in str(history.summary)


def test_a_task_of_the_study_is_no_total_and_another_word_is_no_task(saved):
    table = "task,x,y\nday,0.1,3.5\nday,0.2,7.25\nday,0.9,1.5\n"
    spec = with_tasks("day", "average")
    assert read_history(saved(table + "average,0.4,4.083\n"), spec).rows == [2, 3, 4, 5]
    with pytest.raises(TableError, match="row 5, column 'task': 'Total' is not one of"):
        read_history(saved(table + "Total,,99\n"), spec)
