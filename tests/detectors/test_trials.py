import pandas as pd
import pytest

from synmorph.datasets.dataset import Dataset
from synmorph.detectors.catalogue import make_detector
from synmorph.detectors.training.leakage import check_overlap
from synmorph.detectors.training.recipe import Part, Recipe
from synmorph.detectors.training.trials import Selection, select
from synmorph.errors import SynmorphError
from synmorph.experiments.config import load_experiment, shipped
from synmorph.experiments.grid import lay_out


def strangers(manifest):
    """As an imported dataset of other people would be listed, with reconstructions."""
    made = manifest[manifest["kind"] == "base"].assign(kind="control", processing="reconstructed")
    both = pd.concat([manifest, made.assign(id="r" + made["id"], sha256="r" + made["sha256"], parent_a=made["id"])])
    return both.assign(**{column: "x" + both[column] for column in ("identity", "identity_b", "sha256")})


def overlap(training, test, stated=()):
    return check_overlap(training, test, stated, "They", "state {}")


def test_selection_chooses_methods_probes_and_splits(tiny):
    trials = select(tiny, Selection(methods="ubo", probes="frpca"), True, ["dev"])
    assert set(trials["type"]) == {"base", "ifgs", "ubo"} and set(trials["split"]) == {"dev"}
    assert trials["probe"].str.contains("frpca").all() and trials["key"].is_unique


def test_reconstructions_can_stand_in_for_the_bona_fides(rewritten, tiny):
    selection = Selection(methods="ubo", bonafide="reconstructed")
    trials = select(Dataset(rewritten(strangers)), selection, False, ["train"])
    assert set(trials["type"]) == {"reconstructed", "ubo"}
    with pytest.raises(SynmorphError, match="no reconstructed bona fides"):
        select(tiny, selection, False, ["train"])


def test_a_share_holds_within_each_class(tiny, rewritten, toolkit):
    other = Dataset(rewritten(strangers))
    parts = [(tiny, Part()), (other, Part(methods="ubo", share=0.2))]
    train = Recipe.of("siamese", make_detector("siamese", {}, toolkit), parts, 0).train
    shares = train.groupby(["dataset", "label"])["weight"].sum()
    assert shares[other.folder.location].tolist() == pytest.approx([0.2, 0.2])
    assert shares[tiny.folder.location].tolist() == pytest.approx([0.8, 0.8])


def test_a_recipe_depends_on_what_is_trained_on_and_not_on_where_it_lies(tiny, rewritten, toolkit):
    def key(dataset=tiny, seed=0, methods=None, **settings):
        detector = make_detector("siamese", settings, toolkit)
        return Recipe.of("siamese", detector, [(dataset, Part(methods=methods))], seed).key

    assert key() == key(Dataset(rewritten(lambda manifest: manifest)))
    assert len({key(), key(seed=1), key(methods="ubo"), key(margin=0.3), key(zoom=3)}) == 5


def test_the_guard_finds_each_kind_of_overlap(tiny):
    train, test = (select(tiny, Selection(), False, [split]) for split in ("train", "test"))
    assert overlap(train, test) == {}
    renamed = test.assign(identity="someone", identity_b=None)
    leaks = {
        "identity": train.head(1).assign(identity=test["identity"].iloc[0]),
        "parent": renamed[renamed["label"] == "morph"].head(1).assign(image_sha256="another morph"),
        "image": renamed[renamed["label"] == "morph"].head(1).assign(parent_a_sha256=None, parent_b_sha256=None),
    }
    for kind, leak in leaks.items():
        with pytest.raises(SynmorphError, match=f"state {kind}\\."):
            overlap(pd.concat([train, leak]), test)
        assert list(overlap(pd.concat([train, leak]), test, [kind])) == [kind]


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_config_lays_out(name, tiny_dataset, rewritten, toolkit):
    def with_mipgan(manifest):  # the tiny dataset has too few for every split
        extra = manifest[manifest["method"] == "ubo"].assign(method="mipgan")
        return pd.concat([manifest, extra.assign(id="m" + extra["id"], sha256="m" + extra["sha256"])])

    datasets = {"synthetic": rewritten(with_mipgan), "real": rewritten(lambda m: strangers(with_mipgan(m)), "real")}
    experiment = load_experiment(name, datasets | {"test": tiny_dataset})
    cells = lay_out(experiment, toolkit)
    assert {cell.training for cell in cells} - {None} == set(experiment.training)
    assert any(cell.overlap for cell in cells) == (name == "siamese-3")
