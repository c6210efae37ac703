"""Nothing but morphing may tell a detector's two classes apart: in trials, in training and in the torch datasets."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.integrity import DamagedDataset
from synmorph.datasets.manifest import ManifestRow, to_table
from synmorph.datasets.torch_dataset import DifferentialDataset, MorphDataset
from synmorph.datasets.trials import detection_trials, differential_trials
from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.detector import Examples
from synmorph.detectors.model import WEIGHTS
from synmorph.detectors.training import jobs
from synmorph.detectors.training.recipe import Part, Recipe
from synmorph.detectors.training.trials import Selection, select
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.faces.aligned_crop import aligned_crop
from synmorph.io.folder import Folder


def photo(key, role="enrolment", **fields):
    return ManifestRow(id=key, kind="photo", role=role, identity=key[0], source="real", **fields)


def morph(a, b, **fields):
    names = {"identity": "a", "identity_b": "b", "parent_a": a, "parent_b": b, "method": "ubo"} | fields
    return ManifestRow(id=f"{a}+{b}", kind="morph", label="morph", source="real", **names)


def bona_fides(*rows, **options):
    studio = [row for name in "abc" for row in (photo(f"{name}-neutral"), photo(f"{name}-smiling", "probe"))]
    trials = detection_trials(to_table([*studio, *rows]).to_pandas(), differential=False, **options)
    return sorted(trials.query("label == 'bonafide'")["image_id"])


def test_smiling_probes_are_no_bona_fides_beside_neutral_morphs():
    neutral = ["a-neutral", "b-neutral", "c-neutral"]
    assert bona_fides(morph("a-neutral", "b-neutral")) == bona_fides(morph(None, None)) == bona_fides() == neutral
    assert len(bona_fides(morph("a-neutral", "b-neutral"), all_photos=True)) == 6


def test_people_who_were_morphed_smiling_count_smiling():
    assert bona_fides(morph("a-smiling", "b-smiling")) == ["a-smiling", "b-smiling", "c-neutral"]
    assert len(bona_fides(morph("a-smiling", "b-smiling"), morph("a-neutral", "b-neutral"))) == 5


def test_bona_fides_are_in_the_morphs_medium():
    scans = [photo(f"a-scan-{pose}", "probe", medium="print-scan") for pose in ("neutral", "smiling")]
    digital, scanned = morph("a-neutral", "b-neutral"), morph(None, None, medium="print-scan")
    assert bona_fides(*scans, scanned) == ["a-scan-neutral"]
    assert "a-scan-neutral" not in bona_fides(*scans, digital)
    assert bona_fides(*scans, digital, scanned) == ["a-neutral", "a-scan-neutral", "b-neutral", "c-neutral"]


@pytest.mark.parametrize("differential", [False, True])
def test_processed_bona_fides_come_with_processed_morphs_alone(differential, tiny):
    types = [set(select(tiny, Selection(methods=one), differential, ["train"])["type"]) for one in ("varied", "ubo")]
    assert "control" in types[0] and "control" not in types[1]
    assert "control" not in set(differential_trials(tiny.manifest)["type"])  # as recognisers are measured


def test_training_takes_probes_as_bona_fides_only_when_asked(rewritten, toolkit):
    real = Dataset(rewritten(lambda rows: rows.assign(kind=rows["kind"].replace(["base", "ifgd"], "photo"))))
    probes = real.manifest.query("role == 'probe'")["id"]
    for asked in (False, True):
        trials = Recipe.of("siamese", make_detector("siamese", {}, toolkit), [(real, Part(all_photos=asked))], 0).trials
        assert trials["image_id"].isin(probes).any() == asked


def test_shuffled_labels_are_even_within_each_true_class():
    classes = np.repeat([0, 1, 2], [20, 6, 4])
    shuffled = Examples(classes, classes, np.ones(30), classes).with_shuffled_labels(np.random.default_rng(0))
    assert pd.crosstab(classes > 0, shuffled.classes).to_numpy().tolist() == [[10, 10], [5, 5]]


def test_shuffling_reaches_the_labels_that_texture_makes_itself(toolkit, portraits, tmp_path, monkeypatch):
    detector, seen = make_detector("texture", {"images": 16}, toolkit), []
    sources = detector.encode([detector.prepare(acquire(toolkit.face_locator, one, ""), None) for one in portraits])
    examples, fit = Examples(sources, np.array([0, 0, 0, 1]), np.ones(4), np.arange(4)), type(detector).fit
    monkeypatch.setattr(type(detector), "fit", lambda self, train, *rest: seen.append(train) or fit(self, train, *rest))
    for shuffle in (False, True):
        jobs.fit(
            toolkit, jobs.DetectorSpec.of(detector), examples, examples, 0, shuffle, Folder(tmp_path / f"{shuffle}")
        )
    honest, control = seen
    assert np.array_equal(honest.inputs, control.inputs) and (honest.classes == control.classes).mean() == 0.5
    assert len({(tmp_path / f"{shuffle}" / WEIGHTS).read_bytes() for shuffle in (False, True)}) == 2


def test_a_morph_dataset_holds_probes_only_when_its_query_asks(tiny_dataset):
    def kinds(query=None):
        return set(MorphDataset(tiny_dataset, query=query).rows["kind"])

    assert kinds() == kinds("gender == 'male'") == {"base", "ifgs", "control", "morph"}
    assert kinds("label == 'bonafide' or method == 'ubo'") == {"base", "ifgs", "morph"}
    assert kinds("role == 'probe'") == {"ifgd", "frpca"}


def test_a_morph_dataset_gives_the_crops_that_detectors_take(dataset_copy, toolkit):
    crops = MorphDataset(dataset_copy, "test", "kind == 'base' or method == 'ubo'", crop=64, zoom=2)
    [(images, labels)] = torch.utils.data.DataLoader(pickle.loads(pickle.dumps(crops)), len(crops))
    assert (images.shape[1:], images.dtype) == ((3, 64, 64), torch.uint8)
    assert labels.tolist() == (crops.rows["label"] == "morph").tolist() and set(labels.tolist()) == {0, 1}
    last = labels.argmax().item()
    expected = aligned_crop(acquire(toolkit.face_locator, dataset_copy / crops.rows["path"][last], ""), 64, 2)
    assert np.abs(images[last].permute(1, 2, 0).numpy().astype(int) - expected).mean() < 2
    shutil.copy(*(dataset_copy / path for path in crops.rows["path"][:2]))
    with pytest.raises(DamagedDataset):
        crops[1]
    with pytest.raises(SynmorphError, match="crop is 0"):
        MorphDataset(dataset_copy, crop=0)


def test_a_differential_dataset_pairs_each_image_with_its_persons_probe(tiny, tiny_dataset):
    pairs = DifferentialDataset(tiny_dataset, "test", "probe_kind == 'frpca'", lambda image: image[:, ::8, ::8])
    rows = tiny.manifest.set_index("id")
    assert pairs.rows["probe_id"].map(rows["identity"]).tolist() == pairs.rows["identity"].tolist()
    place = pairs.rows.query("label == 'morph'").index[0]
    *images, label = pairs[place]
    for image, key in zip(images, pairs.rows.loc[place, ["image_id", "probe_id"]], strict=True):
        assert np.array_equal(image.permute(1, 2, 0), tiny.image(rows["path"][key])[::8, ::8]) and label == 1
