import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from synmorph.api.experiments import experiment
from synmorph.api.metrics import det_metrics
from synmorph.api.scoring import score
from synmorph.api.trials import list_trials
from synmorph.datasets.dataset import Dataset
from synmorph.errors import SynmorphError
from synmorph.experiments.config import load_experiment
from synmorph.experiments.degradations import DEGRADATIONS, Condition
from synmorph.experiments.sanity_checks import metadata_rows
from tests.conftest import snapshot, tasks_in_process
from tests.detector_models import write_onnx_detector
from tests.evaluation.pages import legible_headings, needs_chromium

UBO = {"methods": "ubo", "attempts": 1}


@pytest.fixture(scope="module")
def done(tiny_dataset, toolkit, small, tmp_path_factory):
    """The config's file, the output folder and the summary of a small grid."""
    folder = tmp_path_factory.mktemp("experiment")
    grid = {
        "title": "<script>",
        "datasets": {"tiny": str(tiny_dataset)},
        "detectors": {"net": {"detector": "siamese"}, "lmfd": None},
        "settings": small,
        "training": {"ubo": {"data": {"tiny": UBO}, "overlap": {"seen": "identity,parent,image"}}},
        "tests": {
            "new": {"dataset": "tiny", "methods": "ubo,opencv", "attempts": 1},
            "seen": {"dataset": "tiny", "splits": "dev", **UBO},
        },
        "controls": "metadata,self_morph,kinds",
        "tsne": True,
        "resamples": 40,
        "groups": "gender",
    }
    (folder / "grid.yaml").write_text(yaml.safe_dump(grid))
    with tasks_in_process(toolkit):
        return folder / "grid.yaml", folder / "out", experiment(folder / "grid.yaml", folder / "out")


def test_the_table_is_what_the_score_files_give(done):
    _, out, summary = done
    assert len(summary["results"]) == 2 * (3 + 1)
    for row in summary["results"]:
        file = out / "scores" / "{detector}/{training}/seed-{seed}/{test}.csv".format_map(row)
        measured = det_metrics(file, resamples=0, allow_reversed=True)
        part = measured["types"].get(row["type"], measured)
        assert (row["eer"], row["morph"]) == (part["eer"], part["counts"]["morph"])


@pytest.mark.parametrize("detector", ["net", "lmfd"])
def test_cached_inputs_score_as_the_photos_do(detector, done, tiny_dataset):
    _, out, summary = done
    model = out / "models" / next(row["folder"] for row in summary["models"] if row["detector"] == detector)
    trial = pd.read_csv(out / "scores" / detector / "ubo/seed-0/new.csv").iloc[-1]
    probe = tiny_dataset / trial["probe"] if "probe" in trial else None
    assert score(tiny_dataset / trial["image"], probe, model=model)[0]["score"] == pytest.approx(
        trial["score"], abs=1e-3
    )


def test_the_report_shows_plots_sanity_checks_and_stated_overlap(done):
    _, out, summary = done
    page = (out / "report.html").read_text()
    assert "overlaps the test set seen" in page and "overlaps the test set new" not in page and "<script>" not in page
    plots = {"det-new-all-morphs", "det-new-ubo", "det-new-opencv", "det-seen-ubo", "tsne-net-ubo-0"}
    assert set(snapshot(out / "plots")) == {f"{name}.{kind}" for name in plots for kind in ("pdf", "csv")}
    controls = {name: pd.DataFrame(rows) for name, rows in summary["controls"].items()}
    assert (controls["metadata"].query("reads == 'metadata'")["auc"] == 0.5).all()
    assert set(controls["kinds"]["first"] + controls["kinds"]["second"]) == {"baseifgs"}
    lmfd = controls["self_morph"].query("detector == 'lmfd' and test == 'new'").set_index("morphed")["mean_score"]
    assert lmfd["with itself"] == pytest.approx(lmfd["as it is"], abs=0.02) and "with another photo" in lmfd


def test_another_experiment_reuses_models_and_scores(done, run, in_process, tmp_path):
    config, out, summary = done
    before = {file: file.stat().st_mtime_ns for file in out.glob("models/*/**/*.safetensors")}
    quick = ("--set", "controls=[]", "--set", "tsne=false", "--set", "tests.seen=null")
    again = run("experiment", config, "-o", tmp_path, "--models", out / "models", *quick, "--json").json
    assert again["results"] == [row for row in summary["results"] if row["test"] == "new"]
    assert before == {file: file.stat().st_mtime_ns for file in out.glob("models/*/**/*.safetensors")}


def test_results_are_never_replaced(done):
    with pytest.raises(SynmorphError, match="would replace or drop"):
        experiment(done[0], done[1], settings={"settings.images": 64})


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.ubo.overlap.seen=identity", "--set training.ubo.overlap.seen=identity,parent,image"),
        ("training.ubo.tests=old", "names the test set 'old'"),
        ("tests.new.dataset=real", "--data real=DATASET"),
        ("settings.kernel=linear", "has the setting kernel"),
        ("detectors.a/b=null", "detectors.a/b"),
        ("groups=camera", "no column 'camera'"),
        ("robustness.jpeg=0", "robustness.jpeg"),
        ("training.ubo=null", "lmfd needs a training set"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(assignment, message, done, run, tmp_path):
    assert message in run("experiment", done[0], "-o", tmp_path / "out", "--set", assignment).stderr
    assert not (tmp_path / "out").exists()


def test_the_metadata_check_finds_a_leak_in_file_size():
    labels = ["bonafide", "morph"] * 20
    trials = pd.DataFrame({"label": labels, "type": labels, "group": None, "image_sha256": range(40)})
    traits = pd.DataFrame({"bytes": [900, 700] * 20, "width": 1024})
    assert [row["auc"] for row in metadata_rows(trials[:20], trials[20:], traits, 0)] == [0.5, 1]


@needs_chromium
def test_a_browser_shows_the_whole_report_at_every_width(done, tmp_path):
    headings = legible_headings(done[1] / "report.html", tmp_path)
    assert headings[:2] == ["Test set new", "Groups in new"] and headings[-2:] == ["Sanity checks", "Models"]


def test_seeds_count_only_for_detectors_that_learn_and_a_rerun_leaves_nothing_stale(
    tiny_dataset, small, in_process, tmp_path
):
    grid = {
        "datasets": {"tiny": str(tiny_dataset)},
        "detectors": {"net": {"detector": "siamese", **small}, "distance": None},
        "training": {"ubo": {"data": {"tiny": UBO}}},
        "tests": {"a+b": {"dataset": "tiny", **UBO}, "a-b": {"dataset": "tiny", **UBO, "methods": "opencv"}},
        "seeds": [0, 1],
    }
    (tmp_path / "grid.yaml").write_text(yaml.safe_dump(grid))
    out = tmp_path / "out"
    summary = experiment(tmp_path / "grid.yaml", out, settings={"controls": "kinds"})
    assert [row["seed"] for row in summary["results"] if row["detector"] == "distance"] == [0, 0]
    seeds = pd.read_csv(out / "tables/seeds-a+b.csv").set_index("detector")
    assert seeds["seeds"].to_dict() == {"distance": 1, "net": 2} and "eer_low" not in seeds
    assert [set(pd.read_csv(out / f"tables/test-{name}.csv")["type"]) for name in grid["tests"]] == [
        {"ubo"},
        {"opencv"},
    ]
    assert [pair["same_trials"] for pair in summary["comparisons"]] == [False, False]

    (out / "tables/mine.csv").write_text("mine")
    config = (out / "experiment.yaml").read_text() + "# edited\n"
    (out / "experiment.yaml").write_text(config)
    assert experiment(out / "experiment.yaml", out, settings={"controls": []})["results"] == summary["results"]
    assert not list(out.glob("tables/sanity*")) and (out / "tables/mine.csv").exists()
    assert (out / "experiment.yaml").read_text() == config


@pytest.fixture
def ready(tiny_dataset, tmp_path):
    """The config of an ONNX file, and of a score file that is perfect but misses every morph at 0.5."""
    write_onnx_detector(tmp_path / "red.onnx")
    trials = list_trials(tiny_dataset, "smad")[::-1]
    trials[["image"]].assign(score=np.where(trials["label"] == "morph", 0.4, 0.1)).to_csv(tmp_path / "file.csv")
    grid = {
        "datasets": {"tiny": str(tiny_dataset)},
        "detectors": {"red": {"model": "red.onnx"}, "file": {"scores": "file.csv"}},
        "tests": {"new": {"dataset": "tiny", "methods": "ubo"}},
    }
    (tmp_path / "grid.yaml").write_text(yaml.safe_dump(grid))
    return tmp_path / "grid.yaml"


def test_ready_detectors_need_no_training_and_models_are_degraded_on_workers(run, ready, cluster, tmp_path):
    arguments = "experiment", ready, "-o", tmp_path / "out", "--set", "robustness={contrast: 0.3, resize: 0.02}"
    printed = run(*arguments)
    assert printed.code == 0, printed.stderr
    assert "lowest EER" in printed.stdout and "where a whole class gets no score" in printed.stdout
    results = pd.read_csv(tmp_path / "out/results.csv").set_index("detector")
    assert results.loc["file", ["eer", "macer", "threshold", "people"]].tolist() == [0, 1, 0.5, 4]
    assert results.loc["file", "eer_high"] > 0.3 and results["bpcer@macer=0.1"].isna().all()
    plain, flat = (pd.read_csv(tmp_path / f"out/scores/red/new{name}.csv") for name in ("", ".contrast-0.3"))
    assert ((plain["score"] - flat["score"]).abs() > 1e-3).groupby(plain["label"]).any().all()
    assert pd.read_csv(tmp_path / "out/plots/robustness-new-contrast.csv")["threshold"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[~rows["image"].str.contains("ubo")], "has no row for 2 of the"),
        (lambda rows: rows.assign(score=1 - rows["score"]), "wrong way round"),
        (lambda rows: rows.assign(label="morph"), "is not the dataset's"),
        (lambda rows: pd.concat([rows, rows.assign(score=0.7)]), "differs from an earlier score"),
        (lambda rows: rows.drop(columns="image"), "cannot be matched to trials"),
    ],
)
def test_a_score_file_of_other_trials_is_refused(ready, tmp_path, change, message):
    change(pd.read_csv(tmp_path / "file.csv", index_col=0)).to_csv(tmp_path / "file.csv", index=False)
    with pytest.raises(SynmorphError, match=message):
        experiment(ready, tmp_path / "out")


def test_real_people_have_pseudonyms_in_score_files_unless_named(
    ready, tiny_dataset, in_process, tmp_path, monkeypatch
):
    monkeypatch.setattr(Dataset, "is_synthetic", False)
    experiment(ready, out := tmp_path / "out", detectors=["file"])
    written = "".join(file.read_text() for file in out.rglob("*.*") if file.suffix != ".pdf" and file.is_file())
    assert "person-" in written and "mobilestylegan" not in written and "female" not in written
    shutil.copy(out / "scores/file/new.csv", tmp_path / "file.csv")
    experiment(ready, out, detectors=["file"], settings={"columns": "identity,gender"})
    table = pd.read_csv(out / "scores/file/new.csv")
    assert table["identity"].str.startswith("mobilestylegan").all() and set(table["gender"]) == {"female", "male"}


def test_the_shipped_degradations_repeat_and_change_an_image_more_as_they_get_stronger(tiny_dataset):
    image = Dataset(tiny_dataset).image(Dataset(tiny_dataset).manifest["path"][0])[::2, ::2].copy()
    robustness = load_experiment("robustness").robustness
    assert {name for name, strengths in robustness if strengths} == set(DEGRADATIONS)

    def degraded(name, strength):
        return Condition(name, strength).apply(image, np.random.default_rng(0))

    for name in ("jpeg", "blur", "sharpen", "print_scan"):
        changes = [
            np.abs(degraded(name, strength) - image.astype(int)).mean() for strength in getattr(robustness, name)
        ]
        assert changes[0] > 0 and changes == sorted(changes)
    assert (degraded("print_scan", 1) == degraded("print_scan", 1)).all()
    assert degraded("chip", 12).shape == (531, 413, 3) and degraded("resize", 0.5).shape[0] == len(image) // 2


def test_the_docs_take_a_pytorch_detector_to_a_latex_table(run, tiny_dataset, in_process, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/comparing.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    # Another test may already have imported a module named mine.
    Path("paper_detector.py").write_text(blocks["python"])
    Path("compare.yaml").write_text(blocks["yaml"].replace("mine:Detector", "paper_detector:Detector"))
    Path("out").mkdir()
    Path("out/standard").symlink_to(tiny_dataset)
    outcome = run(*shlex.split(blocks["sh"])[1:], "--set", "settings.images=32")
    assert outcome.code == 0, outcome.stderr
    rates, differences, plot = map(Path, re.findall(r"\{(out/.*)\}", blocks["latex"]))
    assert all(f"\n{name} & " in rates.read_text() for name in ("mine", "shipped-single", "shipped-differential"))
    assert "\nmine & shipped-single & " in differences.read_text() and plot.is_file()
