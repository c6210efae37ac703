import shutil

import PIL.Image
import pytest

import synmorph
from tests.conftest import QUICK, tasks_in_process

EVERY_TYPE = {"mated.kinds": "ifgs,ifgd,frpca", "controls": 2, "morphs.methods": "ubo,varied,latent"}


@pytest.fixture(autouse=True)
def no_cluster(in_process):
    return in_process


@pytest.fixture(scope="session")
def originals(toolkit, portraits, tmp_path_factory):
    """A generated dataset of four people, and one that was imported from small photos and then morphed."""
    root = tmp_path_factory.mktemp("originals")
    for name, image in zip(("alice", "berta", "carlos", "dieter"), portraits, strict=True):
        (root / "photos" / name).mkdir(parents=True)
        PIL.Image.fromarray(image[::3, ::3]).save(root / "photos" / name / "neutral.png")
        PIL.Image.fromarray(image[::3, ::-3]).save(root / "photos" / name / "other.png")
    (root / "photos/alice/broken.jpg").write_text("no photo")
    (root / "pairs.csv").write_text("identity,identity_b\nalice,berta\ncarlos,dieter\n")
    with tasks_in_process(toolkit):
        synmorph.build(root / "generated", config=QUICK, settings=EVERY_TYPE)
        synmorph.import_photos(root / "photos", root / "imported", dev=0, test=0)
        settings = {"morphs.projection_steps": 0, "check_models": False}
        synmorph.build(root / "imported", methods="ubo,latent", pairs=root / "pairs.csv", settings=settings)
    return root


@pytest.fixture
def generated(originals, tmp_path):
    return shutil.copytree(originals / "generated", tmp_path / "generated")


@pytest.fixture
def imported(originals, tmp_path):
    return shutil.copytree(originals / "imported", tmp_path / "imported")
