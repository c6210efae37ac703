import contextlib
import hashlib
import io
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from synmorph.actors.launcher import ray_session
from synmorph.actors.pool import Pool
from tests.in_process import InProcess

os.environ.pop("RAY_ADDRESS", None)  # tests never join someone's cluster

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
TINY = Path(__file__).with_name("tiny.yaml")
QUICK = Path(__file__).with_name("quick.yaml")
SYNMORPH = [sys.executable, "-m", "synmorph"]
slow = pytest.mark.skipif(not os.environ.get("SLOW_TESTS"), reason="takes a minute: set SLOW_TESTS=1")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the outside test data is not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def cluster():
    """One private Ray for the whole run. Every job in this process uses it."""
    with ray_session(cpus=2):
        yield


@pytest.fixture(scope="session")
def tiny_dataset(cluster, tmp_path_factory):
    """Shared by many tests: change only a copy."""
    from synmorph.api.building import build

    folder = tmp_path_factory.mktemp("datasets") / "tiny"
    build(folder, config=TINY)
    return folder


@pytest.fixture
def dataset_copy(tiny_dataset, tmp_path):
    return Path(shutil.copytree(tiny_dataset, tmp_path / "copy"))


@pytest.fixture(scope="session")
def toolkit():
    from synmorph.toolkit import Toolkit

    return Toolkit()


@contextlib.contextmanager
def tasks_in_process(toolkit):
    """Every pool runs its tasks here, on models that are already loaded. Starting workers would take far longer."""
    with pytest.MonkeyPatch.context() as patch:
        executor = InProcess(toolkit)
        for method in ("map", "actor"):
            patch.setattr(Pool, method, getattr(executor, method))
        yield executor


@pytest.fixture
def in_process(toolkit):
    """For a test of a command's logic, in place of `cluster`."""
    with tasks_in_process(toolkit) as executor:
        yield executor


@pytest.fixture(scope="session")
def portraits(toolkit):
    """Two generated women and two men, as RGB arrays."""
    latents = neutral_latents(toolkit, [(gender, n) for gender in ("female", "male") for n in (0, 2)])
    return toolkit.generator("mobilestylegan").render(latents, range(4))


def neutral_latents(toolkit, candidates):
    """The default settings' latent for each gender and number."""
    from synmorph.identities.base import BaseSampler, Candidate

    sampler = BaseSampler()
    return sampler.examples(toolkit.face_models(sampler.named), [Candidate(*one) for one in candidates])


def snapshot(folder):
    """The hash of each file under a folder, by its path there. The lock and other hidden files are left out."""
    files = (file for file in Path(folder).rglob("[!.]*") if file.is_file())
    return {
        str(file.relative_to(folder)): hashlib.sha256(file.read_bytes()).hexdigest()
        for file in files
        if ".partial" not in file.parts
    }


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)


@pytest.fixture(scope="session")
def run():
    """The command, in this process. A traceback fails the test."""
    from synmorph.cli.main import main

    def run(*arguments):
        out, err, code = io.StringIO(), io.StringIO(), 0
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main([str(argument) for argument in arguments])
            except SystemExit as stop:
                code = stop.code or 0
        return Outcome(code, out.getvalue(), err.getvalue())

    return run
