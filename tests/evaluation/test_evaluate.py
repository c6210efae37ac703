import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from scipy.stats import norm

import synmorph
from synmorph.evaluation.attack_comparison import compare_attacks, recognisers_in_loss
from synmorph.evaluation.densities import kl_divergence
from synmorph.evaluation.report import Report, report_folder
from synmorph.evaluation.vulnerability import Vulnerability
from synmorph.io.files import write_file
from synmorph.io.tables import write_table
from synmorph.recognition.protocol import distance
from tests.conftest import snapshot, tasks_in_process
from tests.evaluation.pages import legible_headings, needs_chromium

HOSTILE = "<script>document.title='run'<"
PARENTS = ["identity", "identity_b"]


@pytest.fixture(scope="module", autouse=True)
def without_workers(tiny_dataset, toolkit):
    with tasks_in_process(toolkit):
        yield


@pytest.fixture(scope="module")
def summary(tiny_dataset, tmp_path_factory):
    return synmorph.evaluate(tiny_dataset, tmp_path_factory.mktemp("report"), split="test", sotamd=True)


@pytest.fixture(scope="module")
def people(tiny_dataset, tmp_path_factory):
    """Three people's photos of odd sizes and names, and one with no face, imported and morphed."""
    root, dataset = tmp_path_factory.mktemp("people"), synmorph.Dataset(tiny_dataset)
    men = dataset.manifest.query("gender == 'male' and kind in ('base', 'ifgd')").groupby("identity")
    for name, (_, rows) in zip((HOSTILE, "=cmd", "Zoë"), men, strict=False):
        (root / "photos" / name).mkdir(parents=True)
        for file, path in zip(("1.jpg", "2.jpg"), rows["path"], strict=True):
            PIL.Image.fromarray(dataset.image(path)[::2, 101::2]).save(root / "photos" / name / file)
    PIL.Image.new("RGB", (462, 512)).save(root / "photos" / HOSTILE / "3.png")
    details = pd.DataFrame({"identity": [HOSTILE, "=cmd", "Zoë"], "email": [f"{n}@example.org" for n in range(3)]})
    write_table(details, root / "people.csv")
    synmorph.import_photos(root / "photos", root / "set", people=root / "people.csv", source="=lab", test=1)
    settings = {"morphs.projection_steps": 1, "check_models": False}
    return synmorph.build(root / "set", methods="ubo,latent", settings=settings)


def test_an_outside_recogniser_gets_the_same_figures_through_trials(run, tiny_dataset, summary, toolkit, tmp_path):
    assert run("trials", tiny_dataset, "--task", "map", "--split", "test", "-o", tmp_path / "t.csv").code == 0
    trials, dlib = pd.read_csv(tmp_path / "t.csv"), toolkit.recogniser("dlib")
    manifest = synmorph.Dataset(tiny_dataset).manifest
    assert not trials["probe_id"].isin([*manifest["parent_a"], *manifest["parent_b"]]).any()
    embeddings = {}
    for path in {*trials["image"], *trials["probe"]}:
        image = np.array(PIL.Image.open(path))
        embeddings[path] = dlib.embed([dlib.crop(image, toolkit.face_locator.find(image))])[0]
    trials["dlib"] = [distance(embeddings[a], embeddings[b], "euclidean") for a, b in trials[["image", "probe"]].values]
    write_table(trials, tmp_path / "t.csv")
    (tmp_path / "frs.json").write_text('{"dlib": [0.513, false]}')
    outside = run("metrics", "map", tmp_path / "t.csv", "--frs", tmp_path / "frs.json", "--json").json
    for method, ours in summary["attack"]["types"].items():
        assert ours["recognisers"]["dlib"].items() >= outside["types"][method]["recognisers"]["dlib"].items()


def test_morphs_beat_their_unmorphed_parents_and_the_loss_is_marked(summary):
    attack = summary["attack"]
    assert attack["recognisers"]["sface"]["mmpmr"] > attack["unmorphed"]["recognisers"]["sface"]["mmpmr"] + 0.4
    assert attack["unmorphed"]["morphs"] == 2 * attack["morphs"]
    marked = [
        (m, r) for m, found in attack["types"].items() for r, rates in found["recognisers"].items() if rates["in_loss"]
    ]
    assert marked == [("mipgan", "sface")] * ("mipgan" in attack["types"])


def test_a_second_run_reads_no_image(run, tiny_dataset, summary, tmp_path):
    again = run("evaluate", tiny_dataset, "-o", tmp_path, "--split", "test", "--json").json
    assert summary["measured"] > 0 and again["measured"] == 0
    assert again["attack"] == summary["attack"] and again["quality"] == summary["quality"]


def test_imported_people_are_morphed_into_their_own_frame(people):
    manifest = people.manifest
    assert manifest["method"].value_counts().to_dict() == {"ubo": 3, "latent": 3}
    assert manifest.query("kind == 'control'")["processing"].tolist() == ["reconstructed"] * 3
    assert len({len(people.folder.read(path)) for path in manifest["path"]}) == 1


def test_imported_people_stay_out_of_the_report_unless_named_and_their_names_stay_text(people, tmp_path):
    location, out = people.folder.location, tmp_path / "report"
    found = synmorph.evaluate(location, out, reference=location, recognisers=["sface", "deepface:Dlib"])
    written = "".join(file.read_text() for file in out.rglob("*.*") if file.suffix != ".pdf").lower()
    assert not any(
        word in written for word in ("image/jpeg", "document.title", "=cmd", "zoë", "=lab", "3.png", "@example")
    )
    assert len(found["failures"]) == 1 and "No threshold is shipped for deepface:Dlib" in found["warnings"][0]
    assert found["attack"]["types"]["latent"]["recognisers"]["sface"]["in_loss"]
    assert "* This recogniser" in (out / "tables/attack-rates.tex").read_text().replace("{*}", "*")
    assert pd.read_csv(out / "tables/g-map.csv").set_index("method")["in_loss"]["latent"]
    assert found["attack"]["recognisers"]["sface"]["failures"] == 4
    assert found["quality"]["kl_divergence"]["ser-fiq"]["ubo"] >= 0

    synmorph.evaluate(location, out, recognisers=["sface"], show_faces=True, columns=["original"])
    page = (out / "report.html").read_text()
    assert "image/jpeg" in page and "<script" not in page and "&lt;script" in page
    assert not list(out.glob("tables/kl-divergence.*"))


def test_trials_keep_the_users_columns(people, tmp_path):
    trials = synmorph.list_trials(people.folder.location, "dmad", tmp_path / "trials.csv")
    assert set(trials.query("label == 'bonafide'")["email"]) == {f"{n}@example.org" for n in range(3)}
    assert ",=" not in (tmp_path / "trials.csv").read_text()


def test_thresholds_are_refitted_with_a_warning_and_then_used(run, people, tmp_path):
    location, file = people.folder.location, tmp_path / "thresholds.json"
    outcome = run("calibrate", "thresholds", location, "--recognisers", "sface", "-o", file, "--json")
    assert outcome.json["sface"]["pairs"] == 12 and "too few" in outcome.stderr
    found = synmorph.evaluate(location, tmp_path, recognisers=["sface"], thresholds=file)
    assert found["recognisers"]["sface"]["threshold"] == json.loads(file.read_text())["sface"]


def test_a_users_threshold_needs_only_its_distance(run, tiny_dataset, summary, tmp_path):
    (file := tmp_path / "thresholds.json").write_text('{"sface": {"distance": 0.5}}')
    found = run("evaluate", tiny_dataset, "-o", tmp_path, "--split", "test", "--thresholds", file, "--json").json
    assert found["attack"]["recognisers"]["sface"]["threshold"] == 0.5
    table = (tmp_path / "tables/thresholds.tex").read_text()
    assert "0.500 & -- & -- & given by the user" in table and " & 10,302 & " in table


def test_kl_divergence_is_near_the_closed_form():
    quantiles = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    assert kl_divergence(quantiles, quantiles + 1) == pytest.approx(0.5, abs=0.03)
    assert kl_divergence(quantiles, 2 * quantiles) == pytest.approx(np.log(2) + 1 / 8 - 1 / 2, abs=0.02)


def test_the_report_opens_with_the_strongest_attack_on_shared_pairs_and_the_sets_fitness(summary):
    comparison, folder = summary["attack"]["comparison"], Path(summary["report"]).parent
    rates = [own["mmpmr"] for own in comparison["methods"].values()]
    assert comparison["pairs"] == 2 and rates == sorted(rates, reverse=True)
    assert all(own["interval"][0] < own["interval"][1] for own in comparison["methods"].values())
    assert next(iter(comparison["methods"])) in summary["answer"][0] and "2 pairs" in summary["answer"][0]
    assert summary["fitness"]["verdict"] == "trial run" and "4 people in the test split" in summary["answer"][1]
    page = (folder / "report.html").read_text()
    assert "Not audited: ubo" in page and "probes of each parent" in page and "* This recogniser" not in page
    assert all(file.with_suffix(".csv").exists() for file in folder.glob("plots/*.pdf"))
    assert {file.stem for file in folder.glob("tables/*.csv")} == {
        "quality-by-image",
        *(file.stem for file in folder.glob("tables/*.tex")),
    }


def test_attacks_are_ranked_on_shared_pairs_and_outside_every_loss():
    def morphs(method, pairs, sface, dlib):
        return [(method, f"a{pair}", f"b{pair}", sface, pair < dlib) for pair in pairs]

    rows = morphs("gan", range(40), True, 10) + morphs("warp", range(400), False, 35)
    rows = pd.DataFrame(rows + morphs("other", [999], True, 0), columns=["type", *PARENTS, "sface", "dlib"])
    found = Vulnerability({}, rows[["type", *PARENTS]], rows[["sface", "dlib"]])
    ranked = compare_attacks(found, {"gan": ["sface"], "warp": [], "other": []})
    assert (ranked["judges"], ranked["pairs"], list(ranked["left_out"])) == (["dlib"], 40, ["other"])
    assert [(name, own["mmpmr"]) for name, own in ranked["methods"].items()] == [("warp", 35 / 40), ("gan", 10 / 40)]
    assert ranked["methods"]["gan"]["behind"]["significant"]
    alone = compare_attacks(Vulnerability({}, found.morphs, found.matched[["sface"]]), {"gan": ["sface"], "warp": []})
    assert list(alone["methods"]) == ["warp"] and "loss" in alone["left_out"]["gan"]


def test_a_method_that_is_gone_hides_no_other_methods_loss(tiny_dataset):
    info = synmorph.Dataset(tiny_dataset).info
    info.config["morphs"] |= {"methods": ["mipgan", "gone"], "gone": {"steps": 3}, "caps": {"gone": 1}}
    assert recognisers_in_loss(info, "mipgan", ["sface", "dlib"]) == ["sface"]
    assert recognisers_in_loss(info, "gone", ["sface"]) is None


@pytest.mark.parametrize("damage", [lambda file, other: file.unlink(), lambda file, other: shutil.copy(other, file)])
def test_a_damaged_dataset_stops_the_command_although_all_is_cached(run, summary, dataset_copy, damage):
    paths = synmorph.Dataset(dataset_copy).split("test").set_index("label")["path"]
    damage(dataset_copy / paths["morph"].iloc[0], dataset_copy / paths["bonafide"].iloc[0])
    outcome = run("evaluate", dataset_copy, "--split", "test")
    assert outcome.code and "damaged" in outcome.stderr and not (dataset_copy / "report/report.html").exists()


def test_no_output_replaces_a_datasets_file_or_a_users(run, tiny_dataset, tmp_path):
    (tmp_path / "FRS_Info.json").write_text("mine")
    manifest = (tiny_dataset / "manifest.parquet").read_bytes()
    for arguments in (
        ("evaluate", tiny_dataset, "-o", tmp_path),
        ("evaluate", tiny_dataset, "-o", tiny_dataset / "images"),
        ("trials", tiny_dataset, "--task", "smad", "-o", tiny_dataset / "manifest.parquet"),
        ("calibrate", "thresholds", tiny_dataset, "-o", tiny_dataset / "dataset.json"),
    ):
        outcome = run(*arguments)
        assert outcome.code and "another" in outcome.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert (tiny_dataset / "manifest.parquet").read_bytes() == manifest


def test_a_report_from_before_folders_kept_a_record_is_rewritten(tmp_path):
    old = {
        "report.html": '<a href="plots/map-1.pdf">PDF</a><footer>Made with synmorph 0.1.0.</footer>',
        "report.json": json.dumps({"recognisers": {"dlib": {"threshold": {"distance": 0.5}}}}),
        "FRS_Info.json": '{"dlib": [0.5, false]}',
        "plots/map-1.pdf": "stale",
        "plots/mine.pdf": "mine",
    }
    for name, text in old.items():
        write_file(tmp_path / name, text.encode())
    Report("New").write(report_folder(tmp_path), {})
    assert set(snapshot(tmp_path)) == {"report.html", "report.json", "plots/mine.pdf"}


@needs_chromium
def test_a_browser_shows_the_whole_report_at_every_width(summary, tmp_path):
    headings = legible_headings(summary["report"], tmp_path)
    assert headings == ["Contents", "Attack strength", "Identities", "Shortcuts", "Image quality"]
