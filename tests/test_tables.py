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
