import json
import shutil

import numpy as np
import pandas as pd
import PIL.Image
import pytest
from scipy.stats import norm

import synmorph
from synmorph.evaluation.densities import kl_divergence
from synmorph.io.tables import write_table
from synmorph.recognition.protocol import distance

HOSTILE = "<script>document.title='run'<"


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
    synmorph.import_photos(root / "photos", root / "set", source="=lab", test=1)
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


def test_imported_people_stay_out_of_the_report_and_their_names_stay_text(people, tmp_path):
    location = people.folder.location
    found = synmorph.evaluate(location, tmp_path, reference=location, recognisers=["sface", "deepface:Dlib"])
    page = (tmp_path / "report.html").read_text()
    assert "image/jpeg" not in page and "<script" not in page and "&lt;script" in page
    assert len(found["failures"]) == 1 and "No threshold is shipped for deepface:Dlib" in found["warnings"][0]
    assert found["attack"]["types"]["latent"]["recognisers"]["sface"]["in_loss"]
    assert found["attack"]["recognisers"]["sface"]["failures"] == 4
    assert found["quality"]["kl_divergence"]["ser-fiq"]["ubo"] >= 0
    synmorph.evaluate(location, tmp_path, recognisers=["sface"], show_faces=True)
    assert "image/jpeg" in (tmp_path / "report.html").read_text()
    synmorph.list_trials(location, "dmad", tmp_path / "trials.csv")
    assert ",=" not in (tmp_path / "trials.csv").read_text()


def test_thresholds_are_refitted_with_a_warning_and_then_used(run, people, tmp_path):
    location, file = people.folder.location, tmp_path / "thresholds.json"
    outcome = run("calibrate", "thresholds", location, "--recognisers", "sface", "-o", file, "--json")
    assert outcome.json["sface"]["pairs"] == 12 and "too few" in outcome.stderr
    found = synmorph.evaluate(location, tmp_path, recognisers=["sface"], thresholds=file)
    assert found["recognisers"]["sface"]["threshold"] == json.loads(file.read_text())["sface"]


def test_kl_divergence_is_near_the_closed_form():
    quantiles = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    assert kl_divergence(quantiles, quantiles + 1) == pytest.approx(0.5, abs=0.03)
    assert kl_divergence(quantiles, 2 * quantiles) == pytest.approx(np.log(2) + 1 / 8 - 1 / 2, abs=0.02)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_the_whole_report_from_the_one_file(summary, tmp_path):
    from playwright.sync_api import sync_playwright

    alone, requests = shutil.copy(summary["report"], tmp_path), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        ).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"file://{alone}")
        assert page.locator("h2").all_inner_texts() == [
            "Contents",
            "Attack strength",
            "Identities",
            "Shortcuts",
            "Image quality",
        ]
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 20 and min(widths) > 0
    assert [url for url in requests if not url.startswith("data:")] == [f"file://{alone}"]
