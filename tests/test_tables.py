import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synmorph.errors import SynmorphError
from synmorph.io.tables import fold_spellings, labels, missing, numbers, read_table, write_table

CLEAN = "identity,label,score\n007,bonafide,0.25\nNA,morph,-1.5\n"


@pytest.fixture
def read(tmp_path):
    def read(text, required=("label", "score"), **options):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "t.csv", required, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("25\n", "25,,\n"),
        '"identity", "label", "score"\n "007", "bonafide", "0,25"\nNA, morph, "-1,5"',
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("25\n", "25\nidentity,label,score\n"),
        'Scores of the 5" prints, by label\n\n' + CLEAN,
        "sep=;\n Identity ;LABEL;Score\n007;Bona Fide;0,25\nNA;attack;\N{MINUS SIGN}1,5",
        ',identity,label,score\n0,"007",bona_fide,"0,25"\n1,NA,Morphed,-15E-1\n',
    ],
)
def test_saved_forms_read_like_the_clean_file(read, text):
    table = read(text)
    assert list(table) == ["identity", "label", "score"]
    assert table["identity"].tolist() == ["007", "NA"]
    assert labels(table).tolist() == ["bonafide", "morph"]
    assert numbers(table, "score").tolist() == [0.25, -1.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("label,score\n\n", "no rows"),
        ("label,value\nmorph,1\n", "no column 'score'.*line 1 has label, value"),
        ("label,score,Score\nmorph,1,2\n", "more than one column 'score'"),
        ("label,score\nmorph,0,5\n", "line 2: the value '5' lies under no header"),
        ("title\nlabel,score\nmorph,1\nmorph,0,5,6\n", "line 4"),
        ('label,score\n"morph,1\n', "Close every quote"),
        ("title\n\nlabel,score\n\nmorph,high\n", "line 5: score 'high' is not a plain number"),
        ("label,score\nmorph,1e999\n", "too large"),
        ("label;score\nmorph;1,234\nmorph;12\n", "line 2: score '1,234' may hold a thousands separator"),
        ("label;score\nmorph;0,5\nmorph;1.234\n", "line 3: score '1.234' may hold a thousands separator"),
        ("label,score\n1,0.5\n", "line 2: label '1' is not a label. Write bonafide or morph.*--morph-label"),
        ('label,score\nmorph,1\nmorph,"1\nmorph,2\n', "line 3: a quote is left open"),
        (b"\x89PNG\0\0", "not a text file"),
    ],
)
def test_bad_files_name_the_cause(read, text, message):
    with pytest.raises(SynmorphError, match=message):
        table = read(text)
        labels(table), numbers(table, "score")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_accents_survive_every_encoding(read, encoding):
    table = read("label;score;group\nmorph;1;Zürich\nmorph;1;É€\n".encode(encoding))
    assert table["group"].tolist() == ["Zürich", "É€"]


def test_a_workbook_reads_like_its_csv(tmp_path):
    table = pd.DataFrame({"Identity": ["007", "NA"], "label": [0, 1], "score": [0.1 + 0.25, None]})
    with pd.ExcelWriter(file := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="notes")
        table.to_excel(book, sheet_name="dev", index=False, startrow=2, startcol=1)
    found = read_table(file, ["label", "score"])
    assert found.to_dict("split") == {
        "index": [4, 5],
        "columns": ["identity", "label", "score"],
        "data": [["007", "0", "0.35"], ["NA", "1", ""]],
    }
    with pd.ExcelWriter(file, mode="a") as book:
        table.to_excel(book, sheet_name="test")
    with pytest.raises(SynmorphError, match="sheets dev, test"):
        read_table(file, ["label", "score"])
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(SynmorphError, match="cannot be read as a workbook"):
        read_table(file, ["label", "score"])


def test_the_user_says_which_digit_means_morph(read):
    table = read("label,score\n0,1\n1.0,1\nmorph,1\n")
    assert labels(table, morph_label=1).tolist() == ["bonafide", "morph", "morph"]
    assert labels(table, morph_label=0).tolist() == ["morph", "bonafide", "morph"]
    assert labels(pd.DataFrame({"label": [True, False]}), morph_label=1).tolist() == ["morph", "bonafide"]
    with pytest.raises(SynmorphError, match="'-1' is not a label"):
        labels(read("label,score\n1,1\n-1,1\n"), morph_label=1)
    with pytest.raises(SynmorphError, match="is 0 or 1, not 2"):
        labels(table, morph_label=2)


def test_spellings_of_a_category_become_one():
    cells = pd.Series(["Female", "female", "female", "East Asian", "east_asian", "A+", "A-", "1-2", "12", None])
    folded = ["female"] * 3 + ["East Asian"] * 2 + ["A+", "A-", "1-2", "12", "none"]
    assert fold_spellings(cells).fillna("none").tolist() == folded


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(SynmorphError, match=r"absent\.csv cannot be read"):
        read_table(tmp_path / "absent.csv", ["label"])


def test_missing_numbers_are_nan(read):
    table = read("label;score\nmorph;\nmorph;NaN\nmorph;#N/A\nmorph\nmorph;1,234\nmorph;0,5\n")
    assert missing(table["score"]).tolist() == [True] * 4 + [False] * 2
    np.testing.assert_array_equal(numbers(table, "score"), [np.nan] * 4 + [1.234, 0.5])


def test_one_column_keeps_its_commas(read):
    assert read('image\na,b.png\n"c,d.png"\n', ["image"])["image"].tolist() == ["a,b.png", "c,d.png"]


def test_an_alias_yields_to_the_real_name(read):
    assert list(read("Path,x\na,1\n", ["image"], aliases={"path": "image"})) == ["image", "x"]
    assert list(read("path,image\na,b\n", ["image"], aliases={"path": "image"})) == ["path", "image"]


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-a", "-0.5", None], "score": [-1.5, 2, np.nan, 0, 1]})
    write_table(table, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=name,score\n'=1+1,-1.5\n'@x,2.0\n'-a,\n-0.5,0.0\n,1.0\n"
    assert read_table(tmp_path / "t.csv", ["score"])["=name"].tolist() == ["=1+1", "@x", "-a", "-0.5", ""]


def test_a_table_without_rows_keeps_its_header(tmp_path):
    write_table(pd.DataFrame(columns=["image", "score"]), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "image,score\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(UnicodeError):
        write_table(pd.DataFrame({"name": pd.Series(["fine", "\udc80"], dtype=object)}), tmp_path / "t.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.text("=+-@'\",;\t\n <é0a").map(str.strip), st.floats(allow_nan=False, allow_infinity=False)),
        min_size=1,
    )
)
def test_tables_round_trip(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("tables") / "t.csv"
    write_table(pd.DataFrame(rows, columns=["name", "score"]), path)
    table = read_table(path, ["name", "score"])
    assert list(zip(table["name"], numbers(table, "score"), strict=True)) == rows
