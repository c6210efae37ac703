import subprocess
import sys

import pytest

from synmorph import SynmorphError
from synmorph.config.build import Config, load_config
from synmorph.pipeline.plan import plan

CLEAN = "seed: 10\nidentities:\n  count: 8\nmorphs:\n  methods: [ubo, latent]\n  mipgan: {learning_rate: 0.01}\n"


def loaded(tmp_path, text):
    (file := tmp_path / "config.yaml").write_bytes(text.encode())
    return load_config(file=file)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# mine\n---\n" + CLEAN.replace("10", "010").replace("8", '"8"') + "\n\n",
        "seed: 10\nidentities.count: 8\nmorphs.methods: ubo, latent\nmorphs.mipgan.learning_rate: 1e-2\n",
    ],
)
def test_a_config_reads_alike_however_it_is_typed(tmp_path, text):
    assert loaded(tmp_path, text) == loaded(tmp_path, CLEAN) != Config()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("identities: {cuont: 3}", r"no setting identities.cuont \(did you mean count"),
        ("identities: {truncation: 0}", "identities.truncation is 0"),
        ("identities:\n  min_distance: 0,45", "identities.min_distance is '0,45'"),
        ("identities: {dev: 0.6, test: 0.6}", "more than 1"),
        ("identities: {min_age: 12}", "identities.min_age"),
        ("seed: 1\nseed: 2", "line 2.*given twice"),
        ("identities:\n\tcount: 3", "line 2 is not valid YAML"),
        ("- 1", "key: value"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, cause):
    with pytest.raises(SynmorphError, match=cause):
        loaded(tmp_path, text)


def test_the_presets_have_their_sizes():
    paper, standard, demo = (plan(load_config(name)) for name in ("paper", "standard", "demo"))
    assert paper.splits == {"train": 2000, "dev": 150, "test": 200}
    assert paper.morphs == {"ubo": 115_450, "mipgan": 115_450}
    assert paper.mated == {"ifgs": 148_050, "ifgd": 211_500, "frpca": 129_250}
    assert (standard.identities, standard.splits["test"]) == (200, 50)
    assert standard.morphs == {"ubo": 600, "opencv": 600, "varied": 600, "latent": 600, "mipgan": 200}
    assert (demo.identities, demo.morphs["mipgan"]) == (16, 6)


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("synmorph.cli.main", "torch ray numpy"),
        ("synmorph.api.morphing synmorph.api.verifying synmorph.api.metrics", "torch ray"),
        (
            "synmorph.morphing.losses synmorph.generators.stylegan2 synmorph.recognition.dlib_resnet",
            "ray dlib faiss",
        ),
    ],
)
def test_imports_stay_light(modules, unwanted):
    script = f"import sys, {modules.replace(' ', ', ')}; print(*set(sys.modules) & set({unwanted.split()}))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
