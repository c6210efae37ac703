import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from synmorph.api.metrics import map_metrics
from synmorph.cli.metrics import app
from synmorph.errors import SynmorphError
from synmorph.evaluation.published import SOTAMD_COUNTS, SOTAMD_MORPHS
from tests.conftest import snapshot

FOLDER = "m1\ta\t0.9\t0.8\nm1\tb\t0.7\t0.1\nm2\ta\t0.9\t0.9\t0.9\nm2\tc\tnan\t0.5\n"
GRID = FOLDER.replace("0.9\t0.9\t0.9", "0.9\t0.9")
TRIALS = """image,probe,label,type,identity,VGG-Face,Other
m1,a1,morph,ubo,a,0.9,0.1
m1,b1,morph,ubo,b,0.9,0.1
m2,a1,morph,$gan$,a,0.9,0.1
m2,c1,morph,$gan$,c,0.9,
m3,a1,morph,ubo,a,0.9,0.1
a0,a1,bonafide,,a,0.9,0.9
"""


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.fixture
def run_folder(tmp_path, write):
    def run_folder(second, frs='{"A": [0.5, true], "B": [0.5, true]}'):
        write("A.txt", FOLDER), write("B.txt", second)
        return run("map", tmp_path, "--frs", write("frs.json", frs), "--json")

    return run_folder


def test_map_reproduces_its_authors_counts(shared_data):
    folder = shared_data / "map"
    summary = run("map", folder / "scores", "--frs", folder / "FRS_Info.json", "--json")
    expected = np.loadtxt(folder / "expected_counts.txt", dtype=int, skiprows=1, max_rows=10)[:, 1:]
    assert summary["counts"] == expected.tolist() == [list(row) for row in SOTAMD_COUNTS]
    assert summary["morphs"] == SOTAMD_MORPHS
    assert summary["map"] == (expected / SOTAMD_MORPHS).tolist()


@pytest.mark.parametrize("name", ["exp1", "exp3"])
def test_det_reproduces_pyeer(shared_data, write, name):
    lines = ["label,score"]
    for label, suffix in (("bonafide", "true"), ("morph", "false")):
        lines += [f"{label},{score}" for score in (shared_data / f"pyeer/{name}_{suffix}.txt").read_text().split()]
    summary = run("det", write("scores.csv", "\n".join(lines)), "--negate", "--no-intervals", "--json")
    for key, value in json.loads((shared_data / "pyeer/expected.json").read_text())[name].items():
        assert summary[key] == pytest.approx(value, abs=1e-12)


def test_det_reproduces_bob(shared_data, write):
    files = []
    for name in ("test-1", "dev-1"):
        rows = np.loadtxt(shared_data / f"bob/{name}.txt")
        lines = [f"{'bonafide' if label == 1 else 'morph'},{-score}" for label, score in rows]
        files.append(write(name, "\n".join(["label,score", *lines])))
    test = run("det", files[0], "--dev", files[1], "--json")
    for part, macer, bpcer, failures in ((test["dev"], 31 / 495, 28 / 451, 54), (test, 27 / 479, 29 / 473, 48)):
        point = part["at_threshold"]["dev_eer"]
        assert point["threshold"] == pytest.approx(8.025286e-03, abs=1e-9)
        assert (point["macer"], point["bpcer"], sum(part["failures"].values())) == (macer, bpcer, failures)


def test_det_reads_a_spreadsheets_file_and_prints_text(write, tmp_path):
    clean = "label,score,type\nbonafide,0.1,\nbonafide,0.5,\nbonafide,,\nmorph,0.9,[b]\nmorph,0.3,$x^$\n"
    saved = "\ufeffResults;;\n\n" + clean.replace(",", ";").replace(".", ",").replace("bonafide", "Bona Fide")
    assert run("det", write("saved.csv", saved), "--json") == run("det", write("clean.csv", clean), "--json")
    text = run("det", tmp_path / "clean.csv", "--plot", tmp_path / "det.svg")
    for expected in ("Type [b]", "Worst type: $x^$, with an EER of 25.00%", "not counted above: 1 bona fide"):
        assert expected in text
    assert "$x^$ (EER 25.00%)" in (tmp_path / "det.svg").read_text()


@pytest.mark.parametrize(
    "second",
    [
        FOLDER,
        "\ufeff\r\n" + FOLDER.replace("\n", "\t\r\n\r\n"),
        FOLDER.replace(".", ","),
        FOLDER.replace("nan", ""),
        FOLDER.replace("m1", '"m1"').replace("0.8", '"0.8"'),
        FOLDER.replace("nan", "#N/A"),
        "\n".join(reversed(FOLDER.split("\n"))),
    ],
)
def test_score_folders_in_any_saved_form(run_folder, second):
    summary = run_folder(second)
    assert summary["counts"] == [[1, 1], [0, 0]]
    assert summary["recognisers"]["B"] == summary["recognisers"]["A"]
    assert (summary["recognisers"]["B"]["failures"], summary["recognisers"]["B"]["comparisons"]) == (1, 9)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("", r"B\.txt is empty"),
        (FOLDER.replace("m2\tc", "m3\tc"), "Morph m2 with parent c is in only one of"),
        (FOLDER + "m1\tb\t0.9\t0.9\n", r"B\.txt, line 5: morph m1 with parent b is listed twice"),
        ("\n" + FOLDER.replace("0.7", "high"), r"B\.txt, line 3: score 'high' is not a plain number"),
        (FOLDER.replace("0.7", "1,234"), "line 2: score '1,234'"),
        (FOLDER.replace("\t", " "), "line 1: expected a morph, a parent and scores"),
    ],
)
def test_bad_score_folders_name_the_cause(run_folder, second, message):
    with pytest.raises(SynmorphError, match=message):
        run_folder(second)


@pytest.mark.parametrize(
    ("frs", "message"),
    [
        ("{", "not JSON"),
        ("[]", "names no recogniser"),
        ('{"A": [0.5, "false"]}', "A has"),
        ('{"C": [0.5, true]}', r"C\.txt cannot be read"),
    ],
)
def test_bad_frs_files_name_the_cause(run_folder, frs, message):
    with pytest.raises(SynmorphError, match=message):
        run_folder(FOLDER, frs)


def test_a_full_grid_reads_like_a_ragged_file(run_folder):
    assert run_folder(GRID)["recognisers"]["B"] == run_folder(GRID + "\t\n")["recognisers"]["B"]
    assert run_folder("\ufeff" + GRID)["recognisers"]["B"]["failures"] == 2
    with pytest.raises(SynmorphError, match="line 5: morph m1 with parent a is listed twice"):
        run_folder(GRID * 2)


def test_map_of_a_folder_imports_no_pandas(run_folder, tmp_path):
    run_folder(GRID)
    code = "import sys, synmorph.api.metrics as m; m.map_metrics(*sys.argv[1:]); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, tmp_path, tmp_path / "frs.json"]).returncode == 0


def test_scored_trials_by_type_and_pooled(write, tmp_path):
    frs = write("frs.json", '{"VGG-Face": [0.5, true], "Other": [0.5, false]}')
    arguments = "map", write("trials.csv", TRIALS), "--frs", frs
    summary = run(*arguments, "--json")
    assert summary["counts"] == [[2, 1]]
    assert {name: part["counts"] for name, part in summary["types"].items()} == {"ubo": [[1, 1]], "$gan$": [[1, 0]]}
    assert [rates["rmmr"] for rates in summary["recognisers"].values()] == [1, 1.5]
    text = run(*arguments, "--plot", tmp_path / "map.svg", "--sotamd")
    assert "Type $gan$: 1 morphs" in text
    assert "left out: 1, such as m3" in text
    assert "SOTAMD" in (tmp_path / "map.svg").read_text()


def test_a_lone_recogniser_may_use_the_score_column(write):
    trials = write("trials.csv", TRIALS.replace("Other", "score"))
    assert run("map", trials, "--frs", write("frs.json", '{"Mine": [0.5, false]}'), "--json")["counts"] == [[1]]
    with pytest.raises(SynmorphError, match="no scores for Mine"):
        run("map", trials, "--frs", write("frs.json", '{"Mine": [0.5, false], "VGG-Face": [0.5, true]}'))


def test_a_repeated_trial_is_refused(write):
    trials = write("trials.csv", TRIALS + "m1,b1,morph,ubo,b,0.9,0.1\n")
    with pytest.raises(SynmorphError, match="line 8: probe 'b1' is listed twice"):
        run("map", trials, "--frs", write("frs.json", '{"Other": [0.5, false]}'))


@pytest.mark.parametrize("name", ["scores.xlsx", "scores-1252.csv", "scores-utf16.txt"])
def test_det_reads_workbooks_and_other_encodings(shared_data, name):
    folder = shared_data / "ordinary"
    assert run("det", folder / name, "--json") == run("det", folder / "scores.csv", "--json")


def test_digits_are_labels_only_when_the_user_says_which_is_morph(write):
    file = write("scores.csv", "label,score\n1,0.1\n1,0.2\n0,0.9\n")
    assert run("det", file, "--morph-label", "0", "--json")["counts"] == {"bonafide": 2, "morph": 1}
    with pytest.raises(SynmorphError, match="--morph-label"):
        run("det", file)
    with pytest.raises(SynmorphError, match="wrong way round"):
        run("det", file, "--morph-label", "1")


def test_no_plot_or_report_replaces_an_input_or_a_users_file(write, tmp_path):
    scores, frs = write("scores.svg", "label,score\nbonafide,0\nmorph,1\n"), write("frs.svg", '{"Other": [0.5, false]}')
    write("report.html", "mine"), write("trials.csv", TRIALS)
    before = snapshot(tmp_path)
    for arguments, message in (
        (("det", scores, "--plot", scores), "one of the inputs"),
        (("map", tmp_path / "trials.csv", "--frs", frs, "--plot", frs), "one of the inputs"),
        (("det", scores, "-o", tmp_path), "is not synmorph's file"),
    ):
        with pytest.raises(SynmorphError, match=message):
            run(*arguments)
    assert snapshot(tmp_path) == before


def test_map_refuses_scores_that_mated_trials_show_to_be_reversed(tmp_path):
    morphs = [(f"m{n}", f"{parent}{n}", "morph", f"{parent}{n}", 0.4 + n / 50) for n in range(9) for parent in "ab"]
    mated = [(f"b{n}", f"a{n}", "bonafide", f"a{n}", 0.2) for n in range(9)]
    trials = pd.DataFrame(morphs + mated, columns=["Image", "probe", "label", "identity", "score"])
    assert map_metrics(trials, {"mine": (0.49, False)}, out=tmp_path)["counts"] == [[5]]
    assert pd.read_csv(tmp_path / "plots/map-Morphs.csv")["map"].tolist() == pytest.approx([5 / 9])
    with pytest.raises(SynmorphError, match="mine look the wrong way round"):
        map_metrics(trials, {"mine": (0.49, True)})
    assert "wrong way" in map_metrics(trials, {"mine": (0.49, True)}, allow_reversed=True)["warnings"][0]


def test_map_refuses_a_recogniser_that_runs_against_the_others(shared_data):
    info = json.loads((shared_data / "map/FRS_Info.json").read_text())
    for name, (threshold, is_similarity) in info.items():
        with pytest.raises(SynmorphError, match=f"scores of {name}, .* wrong way round"):
            map_metrics(shared_data / "map/scores", info | {name: [threshold, not is_similarity]})
