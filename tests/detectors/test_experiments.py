import pandas as pd
import pytest
import yaml

from synmorph.api.experiments import experiment
from synmorph.api.metrics import det_metrics
from synmorph.api.scoring import score
from synmorph.errors import SynmorphError
from synmorph.experiments.controls import metadata_rows

UBO = {"methods": "ubo", "attempts": 1}


@pytest.fixture(scope="module")
def done(tiny_dataset, small, tmp_path_factory):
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
        "resamples": 20,
    }
    (folder / "grid.yaml").write_text(yaml.safe_dump(grid))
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


def test_the_report_shows_plots_controls_and_stated_overlap(done):
    _, out, summary = done
    page = (out / "report.html").read_text()
    assert "overlaps the test set seen" in page and "overlaps the test set new" not in page and "<script>" not in page
    assert {file.name for file in (out / "plots").iterdir()} == {
        "det-ubo-0-new.pdf",
        "det-ubo-0-seen.pdf",
        "tsne-net-ubo-0.pdf",
    }
    controls = {name: pd.DataFrame(rows) for name, rows in summary["controls"].items()}
    assert (controls["metadata"].query("reads == 'metadata'")["auc"] == 0.5).all()
    assert set(controls["kinds"]["first"] + controls["kinds"]["second"]) == {"baseifgs"}
    lmfd = controls["self_morph"].query("detector == 'lmfd' and test == 'new'").set_index("morphed")["mean_score"]
    assert lmfd["with itself"] == pytest.approx(lmfd["as it is"], abs=0.02) and "with another photo" in lmfd


def test_another_experiment_reuses_models_and_scores(done, run, tmp_path):
    config, out, summary = done
    before = {file: file.stat().st_mtime_ns for file in out.glob("models/*/**/*.safetensors")}
    quick = ("--set", "controls=[]", "--set", "tsne=false", "--set", "tests.seen=null")
    again = run("experiment", config, "-o", tmp_path, "--models", out / "models", *quick, "--json").json
    assert again["results"] == [row for row in summary["results"] if row["test"] == "new"]
    assert before == {file: file.stat().st_mtime_ns for file in out.glob("models/*/**/*.safetensors")}


def test_results_are_never_replaced(done):
    with pytest.raises(SynmorphError, match="would replace or drop"):
        experiment(done[0], done[1], settings={"settings.margin": 0.5})


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("training.ubo.overlap.seen=identity", "--set training.ubo.overlap.seen=identity,parent,image"),
        ("training.ubo.tests=old", "names the test set 'old'"),
        ("tests.new.dataset=real", "--data real=DATASET"),
        ("settings.kernel=linear", "has the setting kernel"),
        ("detectors.a/b=null", "detectors.a/b"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(assignment, message, done, run, tmp_path):
    assert message in run("experiment", done[0], "-o", tmp_path / "out", "--set", assignment).stderr
    assert not (tmp_path / "out").exists()


def test_the_metadata_control_finds_a_leak_in_file_size():
    labels = ["bonafide", "morph"] * 20
    trials = pd.DataFrame({"label": labels, "type": labels, "group": None, "image_sha256": range(40)})
    traits = pd.DataFrame({"bytes": [900, 700] * 20, "width": 1024})
    assert [row["auc"] for row in metadata_rows(trials[:20], trials[20:], traits, 0)] == [0.5, 1]
