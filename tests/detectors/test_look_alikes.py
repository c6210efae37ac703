"""The leakage guard compares faces as well as names."""

import numpy as np
import pandas as pd
import pytest

from synmorph.datasets import look_alikes
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.look_alikes import allowed_matches, compare_faces
from synmorph.detectors.training.leakage import FaceGuard, check_overlap
from synmorph.detectors.training.trials import Selection, held_out_images, select
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.recognition.protocol import distance_matrix


def at_distance(faces, distance, rng):
    """Other embeddings, each this cosine distance from one of `faces`."""
    faces, noise = (one / np.linalg.norm(one, axis=1, keepdims=True) for one in (faces, rng.normal(size=faces.shape)))
    noise -= (noise * faces).sum(1, keepdims=True) * faces
    return (1 - distance) * faces + np.sqrt(1 - (1 - distance) ** 2) * noise / np.linalg.norm(noise, axis=1)[:, None]


def test_the_search_in_blocks_counts_what_the_whole_matrix_holds(monkeypatch):
    monkeypatch.setattr(look_alikes, "BLOCK", 16)
    first, second = np.split(np.random.default_rng(0).normal(size=(90, 16)), [50])
    found, distances = compare_faces(first, second), distance_matrix(first, second)
    assert np.array_equal(found.first, (distances < 0.588).sum(1)) and found.same_person == (distances < 0.4).sum()
    assert np.array_equal(found.second, (distances < 0.588).sum(0)) and found.excessive
    assert not compare_faces(first, []).excessive


def test_the_allowance_covers_chance_in_small_sets_and_stays_near_the_real_rate_in_large_ones():
    rng = np.random.default_rng(0)
    for pairs in (32, 650, 10**4, 10**9):
        assert (rng.binomial(pairs, 0.001, 10_000) > allowed_matches(pairs)).mean() < 0.002
        assert allowed_matches(pairs) < max(0.0025 * pairs, 0.06 * min(pairs, 500))


def test_one_look_alike_is_chance_but_one_shared_person_is_not():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 25, 512))

    def excessive(count, distance):
        return compare_faces(first, np.vstack([second[count:], at_distance(first[:count], distance, rng)])).excessive

    assert not excessive(1, 0.55) and excessive(8, 0.55) and excessive(1, 0.2)


def test_no_split_of_real_strangers_is_refused_and_their_other_photos_are(shared_data, toolkit):
    recogniser, rng = toolkit.recogniser("sface"), np.random.default_rng(0)

    def embed(files):
        photos = (acquire(toolkit.face_locator, file, "") for file in files)
        return recogniser.embed([recogniser.crop(photo.image, photo.face) for photo in photos])

    people = sorted(shared_data.glob("frll/*/neutral.jpg"))
    neutral, smiling = embed(people), embed([people[0].with_name("smiling.jpg")])
    assert not any(compare_faces(*np.split(rng.permutation(neutral), [size])).excessive for size in [10, 25, 41] * 20)
    assert compare_faces(neutral[:25], np.vstack([neutral[25:], smiling])).excessive


def renamed(rows):
    """The training people as if they were imported from other photos, under other names, to be tested on."""
    again = rows.query("split == 'train' and kind == 'ifgd'")
    return again.assign(identity="x" + again["identity"], kind="photo", role="enrolment", split="test", parent_a=None)


def test_the_guard_knows_a_person_under_another_name(tiny, rewritten, in_process):
    training, test = select(tiny, Selection(), False, ["train"]), held_out_images(Dataset(rewritten(renamed)))
    assert check_overlap(training, test, (), "They", "state {}") == {}
    with pytest.raises(SynmorphError, match=r"faces match.*state face\."):
        check_overlap(training, test, (), "They", "state {}", FaceGuard(in_process))
    assert list(check_overlap(training, test, ["face"], "They", "state {}", FaceGuard(in_process))) == ["face"]


def test_one_generated_set_is_not_compared_with_itself_but_an_import_of_it_is(tiny, in_process):
    training, test = select(tiny, Selection(), False, ["train"]), held_out_images(tiny)
    twin = training.query("type == 'ifgs'").head(1)
    training = training.drop(twin.index)
    test = pd.concat([test, twin.assign(identity=twin["identity"] + "0")])
    assert FaceGuard(in_process).look_alikes(training, test) == 0
    imported = (one.assign(type=one["type"].replace(["base", "ifgs"], "photo")) for one in (training, test))
    assert FaceGuard(in_process).look_alikes(*imported) == 1


def test_train_refuses_look_alikes_unless_they_are_stated(rewritten, in_process, run, tmp_path):
    settings = ("--set", "data.probes=frpca", "--set", "data.attempts=1", "-o", tmp_path / "model")

    def both(rows):
        tested = renamed(rows.assign(split=np.where(rows["split"] == "dev", "train", "")))
        return pd.concat([rows.query("split == 'dev' and kind != 'ifgd'"), tested])

    command = ("train", rewritten(both), "--detector", "distance", *settings)
    assert "--set overlap=face" in run(*command).stderr and not (tmp_path / "model" / "model.json").exists()
    assert list(run(*command, "--set", "overlap=face", "--json").json["training"]["overlap"]) == ["face"]
