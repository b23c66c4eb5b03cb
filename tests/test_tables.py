import numpy as np
import pandas as pd
import pytest

import eqdisc

CLEAN = pd.DataFrame(
    {"a": [1.5, -2.25, 1300.0, 4.0], "b": [10.0, 20.0, 30.0, 40.0], "y": [0.1, 0.2, 0.3, 0.4]}
)
BODY = "1.5,10,0.1\n-2.25,20,0.2\n1300.0,30,0.3\n4.0,40,0.4\n"
TEXT = "a,b,y\n" + BODY
GERMAN = TEXT.replace(",", ";").replace(".", ",")

VARIANTS = {
    "clean": TEXT,
    "tabs": TEXT.replace(",", "\t"),
    "bars": TEXT.replace(",", "|"),
    "spaces": "".join("  " + line.replace(",", "   ") for line in TEXT.splitlines(True)),
    "savetxt": "# " + TEXT.replace(",", " "),
    "padded": TEXT.replace(",", " , "),
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1300,0", "1.300,0"),
    "quoted": TEXT.replace("1300.0", '"1,300.0"'),
    "typeset minus": TEXT.replace("-", "\u2212"),
    "full-width digits": TEXT.replace("1.5", "\uff11\uff0e\uff15"),
    "fortran": TEXT.replace("1300.0", "1.3D+03"),
    "comments": "# From 3 sites, 2020\n# more\n" + TEXT.replace("\n4.0", "\n# checked\n4.0"),
    "title": "Run 7\n\n" + TEXT,
    "padded title": "Results for 2020,,\n,,\n" + TEXT + ",,\n,,\n",
    "title of three words": "My first run\n" + TEXT.replace(",", " "),
    "metadata": "Station,12\nYear,2020\n\n" + TEXT,
    "units": "a,b,y\nm,,[kg]\n" + BODY,
    "empty rows": TEXT.replace("\n", "\n\n"),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "footer": TEXT + "Source: a survey\n",
    "index": CLEAN.to_csv(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name, tmp_path):
    (tmp_path / "t.csv").write_bytes(VARIANTS[name].encode())
    pd.testing.assert_frame_equal(eqdisc.read_table(tmp_path / "t.csv", ["Y"]).astype(float), CLEAN)


def test_excel_and_parquet(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.XLSX", engine="openpyxl") as book:
        pd.DataFrame(["About this book"]).to_excel(
            book, sheet_name="About", header=False, index=False
        )
        CLEAN.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "A title"
    CLEAN.to_parquet(tmp_path / "t.parquet")
    for name in ("t.XLSX", "t.parquet"):
        pd.testing.assert_frame_equal(
            eqdisc.read_table(tmp_path / name, ["y"]).astype(float), CLEAN
        )


def test_a_cell_that_spells_the_target_is_not_the_header(tmp_path):
    (tmp_path / "t.csv").write_text("a,y,checked\n1,,Y\n1,5,Y\n3,6,N\n4,7,Y\n")
    assert eqdisc.read_table(tmp_path / "t.csv", ["y"]).a.tolist() == [1, 1, 3, 4]


def test_a_file_with_no_header(tmp_path):
    (tmp_path / "t.csv").write_text(BODY)
    assert eqdisc.read_table(tmp_path / "t.csv").x2.tolist() == CLEAN.y.tolist()


def test_a_stray_cell_is_missing_and_noted(tmp_path):
    (tmp_path / "t.csv").write_text(TEXT.replace("20", "oops").replace("1.5", ""))
    frame = eqdisc.read_table(tmp_path / "t.csv")
    assert frame.isna().sum().tolist() == [1, 1, 0]
    assert "'oops'" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"a,a,y\n1,2,3\n", "two columns"),
        (b"a\ty\n1,234\t2\n5,678\t3\n", "'1,234' may have"),
        (TEXT.encode("utf-16"), "not UTF-8"),
        ((TEXT + "1,2,3,4\n").encode(), "more cells"),
        ((TEXT + "1,2,3,4,5,6\n").encode(), "cannot read"),
    ],
)
def test_an_unreadable_file_names_its_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(eqdisc.DataError, match=cause):
        eqdisc.read_table(tmp_path / "t.csv", ["y"])


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        (tmp_path / "t.csv").write_text("\n".join(lines) + "\n")
        return eqdisc.read_table(tmp_path / "t.csv")

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0,5", "1100.5", "12.25"], [0.5, 1100.5, 12.25]),
        (["950", "1.300", "12.000"], [950, 1300, 12000]),
        (["1.300,25", "1.125", "0,5"], [1300.25, 1125, 0.5]),
        (["0.25", "1.125", "3"], [0.25, 1.125, 3]),
        (["1 300,5", "12'000", "1.23.456,5"], [1300.5, 12000, 123456.5]),
    ],
)
def test_each_column_tells_its_own_decimal_mark(read, cells, values):
    assert read("a;b;c", *(f"0,5;1,5;{cell}" for cell in cells)).c.tolist() == values


@pytest.mark.parametrize(("usual", "odd"), [("0.5", "1,125"), ("0,5", "1.125")])
@pytest.mark.parametrize("rows", [3, 5000])
def test_a_stray_mark_that_may_group_is_refused(read, monkeypatch, usual, odd, rows):
    monkeypatch.setattr("eqdisc_files.blocks.BLOCK_CELLS", 1)
    with pytest.raises(eqdisc.DataError, match=odd):
        read("a\tb", *[f"1\t{usual}"] * rows, f"2\t{odd}")


@pytest.mark.parametrize("cell", ["01.02.2020", "1.2.20", "2020-02-01", "12:30", "10²"])
def test_dates_and_the_like_are_not_numbers(read, cell):
    assert read("when;a", f"{cell};1,5", f"{cell};2,5").when.tolist() == [cell, cell]


@pytest.mark.parametrize(
    "rows",
    [
        "p,1,2 q,2,4 r,4,5 Total,7,11",
        "p,1,2 q,2,4 r,4,5 Mean,2.3,3.7 SD:,1.5,1.5",
        "p,1,2 q,2,4 Subtotal,3,6 r,4,5 Subtotal,4,5 TOTAL,7,11",
        "Total,7,11 p,1,2 q,2,4 r,4,5",
        "p,1,2 q,2,4 r,4,5 ,7,11",
        "1990,1,2 1991,2,4 1992,4,5 Sum,7,11",
    ],
)
def test_rows_that_sum_up_are_left_out_and_noted(read, rows):
    frame = read("site,a,b", *rows.split())
    assert frame.a.tolist() == [1, 2, 4]
    assert "sums up" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    "labels",
    [
        ["#1", "#2", "#3"],
        ["#7", "control", "blank"],
        ["NA", "EU", "None"],
        ["mean", "max", "mean"],
        ["dust", "Total ozone", "smoke"],
    ],
)
def test_labels_stay_labels(read, labels):
    frame = read("# a comment", "label,a,b", *(f"{text},{i},7" for i, text in enumerate(labels)))
    assert (frame.label.tolist(), frame.a.tolist()) == (labels, [0, 1, 2])


def test_rows_that_are_commented_out_stay_out(read):
    assert read("a,b", "#1,2", "#2,3", "#3,4", "4,5", "5,6").a.tolist() == [4, 5]


@pytest.mark.parametrize("cell", ["<0.5", "n.d.", "NA", "failed", "-"])
def test_a_first_row_with_a_gap_is_not_a_row_of_units(read, cell):
    frame = read("a,b", f"1,{cell}", "2,0.8", "3,1.2")
    assert (frame.a.tolist(), frame.attrs["units"]) == ([1, 2, 3], {})


def test_a_row_of_units_may_hold_a_one(read):
    assert read("a,b", "1,m", "2,0.8", "3,1.2").attrs["units"] == {"a": "1", "b": "m"}


def test_a_hidden_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        (2 * CLEAN).to_excel(book, sheet_name="Old", index=False)
        CLEAN.assign(region=["NA", "EU"] * 2).to_excel(book, sheet_name="New", index=False)
        book.sheets["Old"].sheet_state, book.book.active = "hidden", 1
    frame = eqdisc.read_table(tmp_path / "t.xlsx", ["y"])
    assert (frame.y.tolist(), frame.region[0]) == (CLEAN.y.tolist(), "NA")


@pytest.fixture
def dataset():
    xr = pytest.importorskip("xarray")
    u = np.random.default_rng(0).uniform(1, 3, (3, 80, 90))
    lat = np.linspace(10, 60, 80)
    return xr.Dataset(
        {
            "u": (("time", "lat", "lon"), u, {"units": "m s-1"}),
            "flux": (("lon", "lat", "time"), (u * lat[:, None]).T),
            "edges": (("lat", "side"), np.c_[lat - 1, lat + 1]),
            "spectrum": (("time", "band"), np.ones((3, 4))),
            "crs": 0,
        },
        {
            "lat": ("lat", lat, {"units": "degrees_north", "bounds": "edges"}),
            "time": pd.date_range("2020-01-01", periods=3),
        },
    )


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(("name", "library"), [("t.nc", "netCDF4"), ("t.zarr", "zarr")])
def test_a_dataset_in_a_file_is_a_table(dataset, tmp_path, monkeypatch, name, library):
    pytest.importorskip(library)
    monkeypatch.setattr("eqdisc_files.blocks.BLOCK_CELLS", 1)
    dataset.u[0, 0, 0] = 9.969209968386869e36
    (dataset.to_zarr if library == "zarr" else dataset.to_netcdf)(tmp_path / name)
    frame = eqdisc.read_table(tmp_path / name, ["flux"])
    assert (sorted(frame), len(frame)) == (["flux", "lat", "time", "u"], dataset.u.size)
    np.testing.assert_allclose(frame.flux[1:], (frame.u * frame.lat)[1:])
    assert np.isnan(frame.u[0])
    assert frame.time.dtype.kind == "M"
    assert frame.attrs["units"] == {"lat": "degrees_north", "u": "m s-1"}
    assert ["spectrum" in note for note in frame.attrs["notes"]] == [True]
    assert len(eqdisc.read_table(tmp_path / name, ["spectrum"])) == 12


def test_a_dataset_in_memory_is_a_table_too(dataset):
    best = eqdisc.discover(dataset, "flux", method="stepwise", library="polynomial").best
    assert (str(best), best.schema.inputs[0].unit) == ("lat*u", "degrees_north")


def test_a_plugin_adds_a_format(tmp_path):
    class Lines:
        suffixes = (".rows.json",)

        def read(self, path, expected):
            yield pd.read_json(path)

    class Plugin:
        @eqdisc.hookimpl
        def eqdisc_readers(self):
            return {"rows": Lines}

    registry = eqdisc.Registry()
    registry.register(Plugin())
    CLEAN.to_json(tmp_path / "t.ROWS.json")
    frame = eqdisc.read_table(tmp_path / "t.ROWS.json", registry=registry)
    assert (frame.a.tolist(), frame.attrs["notes"]) == (CLEAN.a.tolist(), [])


def test_a_unit_in_round_brackets_hides_neither_a_column_nor_its_sheet(tmp_path):
    depth = np.linspace(1, 2, 20)
    with pd.ExcelWriter(path := tmp_path / "weir.xlsx") as book:
        pd.DataFrame({"Year": [2020]}).to_excel(book, sheet_name="About", index=False)
        data = pd.DataFrame({"h": depth, "Discharge (m3/s)": 2 * depth**1.5})
        data.to_excel(book, sheet_name="Data", index=False)
    assert (
        str(eqdisc.discover(eqdisc.read_table(path, ["discharge"]), "discharge").best) == "2*h**1.5"
    )
