import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import synmorph
from synmorph.datasets.side_tables import list_tables, read_vectors
from synmorph.datasets.splits import assign_splits
from synmorph.io.folder import Folder
from synmorph.recognition.protocol import distance_matrix
from tests.conftest import QUICK, snapshot


def test_growing_adds_people_who_keep_their_distance_and_changes_nothing(run, tmp_path):
    apart = {"identities.min_distance": 0.5, "identities.dev": 0, "identities.test": 0.5}
    before = synmorph.build(tmp_path, config=QUICK, settings=apart).manifest
    images = snapshot(tmp_path / "images")
    assert run("build", tmp_path, "--identities", 8, "--json").json["identities"] == 8

    after = synmorph.Dataset(tmp_path).manifest
    pd.testing.assert_frame_equal(after[: len(before)], before)
    assert images.items() <= snapshot(tmp_path / "images").items() and synmorph.verify(tmp_path).ok
    bases = after.query("kind == 'base'")
    assert bases.value_counts(["gender", "split"]).tolist() == [2, 2, 2, 2], "the quotas hold for the whole"
    [table] = (name for name in list_tables(Folder(tmp_path)) if name.startswith("embeddings"))
    embeddings = np.stack(list(read_vectors(Folder(tmp_path), table).values()))
    assert distance_matrix(embeddings, embeddings)[np.triu_indices(8, 1)].min() >= 0.5
    morphs = after.query("label == 'morph'")
    assert {*morphs["identity"], *morphs["identity_b"]} == set(bases["identity"])
    steps = json.loads((tmp_path / "dataset.json").read_text())["steps"]
    assert [step["config"]["identities"]["count"] for step in steps] == [4, 8]


def test_one_more_person_finds_partners_among_the_earlier_ones_for_every_method(generated):
    before = synmorph.Dataset(generated).manifest
    added = synmorph.build(generated, identities=5, methods="opencv").manifest[len(before) :]
    assert added["method"].value_counts().to_dict() == {"opencv": 4, "ubo": 2, "varied": 2, "latent": 2}
    morphs = pd.concat([before, added]).dropna(subset="method")
    assert len({frozenset(rows["parent_a"] + rows["parent_b"]) for _, rows in morphs.groupby("method")}) == 1


def test_a_recipe_makes_the_dataset_again_as_it_was_grown_and_pruned(run, tmp_path):
    first = synmorph.build(tmp_path / "a", config=QUICK)
    synmorph.remove(tmp_path / "a", identities=first.identities()[1], images=first.manifest["id"].iloc[-1])
    original = synmorph.build(tmp_path / "a", identities=5, methods="opencv")
    assert len(original.identities()) == 5 and first.identities()[1] not in original.identities()

    outcome = run("build", tmp_path / "b", "--config", tmp_path / "a/dataset.json")
    assert f"All {len(original)} images have the original's hashes" in outcome.stderr
    pd.testing.assert_frame_equal(synmorph.Dataset(tmp_path / "b").manifest, original.manifest)

    original.manifest.assign(sha256=["0", *original.manifest["sha256"][1:]]).to_parquet(tmp_path / "a/manifest.parquet")
    assert "1 have other pixels" in run("build", tmp_path / "b", "--config", tmp_path / "a/dataset.json").stderr


def test_a_recipe_is_refused_where_it_cannot_be_followed(run, generated, imported, tmp_path):
    assert "made from photos" in run("build", tmp_path / "new", "--config", imported / "dataset.json").stderr
    recipe = json.loads((generated / "dataset.json").read_text())
    recipe["steps"][0]["config"]["seed"] = 9
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    assert "other steps" in run("build", generated, "--config", tmp_path / "recipe.json").stderr


def test_identities_keep_away_from_a_datasets_people(generated, tmp_path):
    avoiding = {"identities.avoid": str(generated), "identities.min_distance": 0.3, "morphs.methods": []}
    other = synmorph.build(tmp_path / "other", config=QUICK, identities=2, settings=avoiding)  # from the same seed
    assert set(other.identities()).isdisjoint(synmorph.Dataset(generated).identities())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.floats(0, 0.4), st.floats(0, 0.4))
def test_splits_keep_near_their_shares_however_a_dataset_grows(cohorts, dev, test):
    splits = pd.Series(dtype=str)
    for size in cohorts:
        people = [str(len(splits) + number) for number in range(size)]
        splits = pd.concat([splits, pd.Series(assign_splits(people, dev, test, 0, splits.value_counts().to_dict()))])
    sizes = splits.value_counts().reindex(["dev", "test"], fill_value=0)
    assert 1 not in sizes.tolist() and sizes.tolist() == pytest.approx([dev * len(splits), test * len(splits)], abs=3)
