"""Reading a planning tool's export."""

import pytest

from nextbest_client.tables import Layout, Setting, TableError, read_export
from tests.support.exports import CELLS, EXPORT

TILT = Setting("E-Tilt", min=0, max=10, within=3, tied="RET", name="tilt")
POWER = Setting("power", down=3, step=1.5, cost=3)
AZIMUTH = Setting("Azimuth", within=20, step=10, cost=5)


def values(export, name):
    (own,) = (each for each in export.parameters if each["name"] == name)
    if "values" in own:
        return own["values"]
    count = round((own["high"] - own["low"]) / own["step"]) + 1
    return [own["low"] + index * own["step"] for index in range(count)]


def members(export):
    return {group["name"]: group["parameters"] for group in export.groups}


def test_each_row_in_service_is_a_group_with_its_settings_in_one_order(saved):
    export = read_export(saved(EXPORT), [TILT, POWER, AZIMUTH])
    assert export.names == CELLS
    assert export.groups[1] == {
        "name": "BO1_21A",
        "parameters": ["R1.tilt", "BO1_21A.power", "BO1_21A.azimuth"],
        "latitude": 40.4168,
        "longitude": -3.7012,
        "azimuth": 350,
    }
    assert [own[0] for own in members(export).values()] == [
        *("R1.tilt", "R1.tilt", "BO1_8B.tilt", "R2.tilt")
    ]
    assert values(export, "R1.tilt") == [1, 2, 3, 4, 5, 6, 7]
    assert values(export, "BO1_8B.tilt") == [6, 7, 8, 9, 10]
    assert values(export, "BO1_8A.power") == [40.5, 42, 43.5]
    assert values(export, "BO1_8A.azimuth") == [0, 10, 330, 340, 350]
    assert {each.get("period") for each in export.parameters if "azi" in each["name"]} == {360}
    assert (export.baseline["R2.tilt"], len(export.baseline)) == (2, 11)
    assert sorted(export.costs.values()) == [3] * 4 + [5] * 4
    assert "Out of service, and kept as they are, 1 cell: 'BO2_21A'." in str(export.summary)


@pytest.mark.parametrize(
    ("live", "amounts", "expected"),
    [
        (5, {"min": 2, "max": 8, "step": 2}, [2, 4, 6, 8]),
        (5, {"min": 2, "max": 8, "step": 2, "within": 9}, [3, 5, 7]),
        (14, {"max": 12, "within": 3}, [11, 12]),
        (0.3, {"up": 0.2, "step": 0.1}, pytest.approx([0.3, 0.4, 0.5])),
        (5, {"min": "least", "max": 6}, [4, 5, 6]),
        (100, {"period": 360, "step": 90}, [10, 100, 190, 280]),
        (360, {"period": 360, "within": 10, "step": 10}, [10, 350, 360]),
        (-170, {"period": 360, "within": 20, "step": 20}, [-170, -150, 170]),
        (10, {"period": 360, "min": 340, "max": 20, "step": 20}, [0, 20, 340]),
        (10, {"period": 360, "min": 355, "max": 90, "within": 20, "step": 10}, [0, 10, 20, 30]),
        (10, {"period": 360, "min": 0, "max": 359, "within": 20, "step": 20}, [10, 30, 350]),
        (10, {"period": 360, "min": 0, "max": 360, "step": 120}, [0, 120, 240]),
    ],
)
def test_ranges(saved, live, amounts, expected):
    export = read_export(saved(f"name,x,least\nN1,{live},4\n"), [Setting("x", **amounts)])
    assert (values(export, "N1.x"), export.baseline) == (expected, {"N1.x": live})


@pytest.mark.parametrize(
    ("setting", "is_doubted"),
    [
        (Setting("E-Tilt", within=3), True),
        (AZIMUTH, True),
        (TILT, False),
        (POWER, False),
        (Setting("Azimuth", within=20, tied=["Site", "Azimuth"]), False),
    ],
)
def test_bands_that_may_share_an_antenna_are_pointed_out(saved, setting, is_doubted):
    summary = str(read_export(saved(EXPORT), [setting]).summary)
    assert ("Not tied, though 2 cells" in summary) == is_doubted


def test_a_step_of_0_allows_any_value(saved):
    export = read_export(saved("name,x\nN1,5\n"), [Setting("x", within=1.5, step=0)])
    assert export.parameters == [
        {"name": "N1.x", "type": "float", "low": 3.5, "high": 6.5, "log": False}
    ]


def test_a_locked_row_is_watched_and_holds_its_motor(saved):
    export = read_export(saved(EXPORT), [TILT, POWER], only=["band=l8"], lock=["Site=BO2*"])
    assert members(export) == {
        "BO1_8A": ["R1.tilt", "BO1_8A.power"],
        "BO1_21A": [],
        "BO1_8B": ["BO1_8B.tilt", "BO1_8B.power"],
        "BO2_8A": [],
    }
    assert values(export, "R1.tilt") == [4]
    assert "Held by a tied cell that may not change: 'R1.tilt'." in str(export.summary)


def test_a_filter_that_matches_nothing_is_refused(saved):
    with pytest.raises(TableError, match=r"'Band': no row has 'l9', as --lock asks, only 'L8'"):
        read_export(saved(EXPORT), [TILT], lock=["Band=L8,L9"])


def test_other_tools_headings_are_found_or_named(saved):
    text = (
        "Sector,EUtranCell,Y,X,Bearing,tilt,State\n1,A1,45°30'N,9.5W,omni,3,up\n2,A2,0,0,,3,down\n"
    )
    options = {"latitude_column": "Y", "longitude_column": "X", "out_of_service": ["State=down"]}
    export = read_export(saved(text), [Setting("tilt", within=1)], **options)
    assert export.groups == [
        {"name": "A1", "parameters": ["A1.tilt"], "latitude": 45.5, "longitude": -9.5}
    ]


def test_a_latitude_shows_the_decimal_mark(saved):
    export = read_export(saved("cell;lat;lon;x\nA;45,071;7,686;3\n"), [Setting("x", within=1)])
    assert (export.groups[0]["longitude"], export.layout["decimal"]) == (7.686, ",")


def test_a_motor_may_be_named_by_two_columns(saved):
    text = "site,cell,ret,tilt\nA,A1,1,3\nA,A2,1,3\nB,B1,1,5\n"
    export = read_export(saved(text), [Setting("tilt", within=1, tied=["site", "ret"])])
    assert export.baseline == {"A 1.tilt": 3, "B 1.tilt": 5}


def test_every_fault_is_named_by_row_and_column(saved):
    text = EXPORT.replace("350;4;40", "350;5;40").replace("40,4168;110;9;43", "404168;110;9;high")
    with pytest.raises(TableError) as caught:
        read_export(saved(text.replace("R2;True", "R2;maybe")), [TILT, POWER])
    assert [(each.row, each.column) for each in caught.value.gathered] == [
        *((2, "E-Tilt (°)"), (3, "E-Tilt (°)"), (4, "Latitude"), (4, "Power (dBm)"), (5, "Active"))
    ]
    assert "the live values differ: 'BO1_8A' has 4, 'BO1_21A' has 5." in str(caught.value)


def test_no_bad_row_is_left_unnamed_among_hundreds(saved):
    rows = "".join(f"N{row},{'x' * (row % 2)}{row}\n" for row in range(2, 600))
    with pytest.raises(TableError) as caught:
        read_export(saved("cell,tilt\n" + rows), [Setting("tilt", within=1)])
    lines = str(caught.value).splitlines()
    assert len(lines) < 110
    assert lines[-1].endswith(": " + ", ".join(map(str, range(203, 600, 2))) + ".")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_the_export_is_written_again_as_it_came(saved, tmp_path, encoding):
    text = EXPORT.replace("\n", "\r\n")
    export = read_export(saved(text, encoding=encoding), [TILT, POWER])
    moved = export.baseline | {"R1.tilt": 6, "R2.tilt": 3, "BO1_8B.power": 41.5}
    Layout(export.layout, export.baseline).write(tmp_path / "out.csv", moved)
    text = text.replace("350;4;", "350;6;").replace("240;2;", "240;3;").replace("9;43", "9;41,5")
    assert (tmp_path / "out.csv").read_bytes() == text.encode(encoding)


def test_a_workbook_is_written_again_with_commas(workbook, tmp_path):
    export = read_export(workbook(Cells=[["Cell", "Tilt"], ["007", 2.5]]), [Setting("tilt", up=1)])
    Layout(export.layout, export.baseline).write(tmp_path / "out.csv", {"007.tilt": 3.5})
    assert (tmp_path / "out.csv").read_text() == "Cell,Tilt\n007,3.5\n"
