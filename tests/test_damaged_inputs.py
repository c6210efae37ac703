"""Every reader, fed files that were cut, scrambled or blown up. Each must give a result or a clear error."""

import io
import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import synmorph
from synmorph.config.build import PRESETS, load_config
from synmorph.datasets.side_tables import LANDMARKS, read_vectors
from synmorph.detectors.model import SHIPPED, load_model
from synmorph.errors import SynmorphError
from synmorph.experiments import config as experiments
from synmorph.faces.photo import FORMATS, read_photo
from synmorph.generators import directions
from synmorph.io.folder import Folder
from synmorph.io.tables import read_table
from synmorph.recognition import operating_points as thresholds
from synmorph.toolkit import Toolkit
from tests.conftest import SYNMORPH

STORED = Path(__file__).parent / "formats" / "1" / "dataset"
TEXTS = {
    "scores.csv": "label,score,type,identity\n"
    + "".join(f"bonafide,0.{n},,a{n}\nmorph,0.{n + 3},ubo,b{n}\n" for n in range(6)),
    "people.csv": "identity,gender,split\n1,female,train\n2,male,test\n",
    "frs.json": '{"frs": [0.5, false]}',
    "map/frs.txt": "".join(f"m{n}\tS{side}\t0.{n}\t0.{side}\n" for n in range(5) for side in (1, 2)),
}
COPIED = {
    "build.yaml": PRESETS / "paper.yaml",
    "grid.yaml": experiments.SHIPPED / "controls.yaml",
    "thresholds.json": thresholds.SHIPPED,
    "directions.npz": directions.SHIPPED,
}
READERS = {
    "scores.csv": lambda file: synmorph.det_metrics(file, resamples=0),
    "people.csv": lambda file: read_table(file, ["identity"]),
    "frs.json": lambda file: synmorph.map_metrics(file.parent / "map", file),
    "map/frs.txt": lambda file: synmorph.map_metrics(file.parent, file.parents[1] / "frs.json"),
    "build.yaml": lambda file: load_config(file=file),
    "grid.yaml": experiments.load_experiment,
    "thresholds.json": thresholds.read_thresholds,
    "directions.npz": directions.Directions.read,
    "model/model.json": lambda file: load_model(file.parent, Toolkit()),
    "model/weights.safetensors": lambda file: load_model(file.parent, Toolkit()),
    "dataset/dataset.json": lambda file: synmorph.verify(file.parent),
    "dataset/manifest.parquet": lambda file: synmorph.verify(file.parent),
    "dataset/landmarks/*": lambda file: read_vectors(Folder(file.parents[1]), LANDMARKS),
    "dataset/images/photo/*/*": read_photo,
}


def damaged(data, rng):
    start, end = sorted(rng.integers(0, len(data) + 1, 2))
    noise = rng.choice(list(b"\0\n\t ,:-.\"'[]{}*&!e9\xff"), rng.integers(1, 4)).astype(np.uint8).tobytes()
    middles = [b"", data[start:end] * 2, noise + data[start + len(noise) : end], noise + data[start:end]]
    return data[:start] if rng.random() < 0.2 else data[:start] + middles[rng.integers(4)] + data[end:]


@pytest.mark.parametrize("name", READERS)
def test_damage_gives_a_result_or_a_clear_error(name, tmp_path):
    (tmp_path / "map").mkdir()
    for file, text in TEXTS.items():
        (tmp_path / file).write_text(text)
    for file, source in COPIED.items():
        shutil.copy(source, tmp_path / file)
    shutil.copytree(SHIPPED[False], tmp_path / "model")
    shutil.copytree(STORED, tmp_path / "dataset")
    file, rng, refused = min(tmp_path.glob(name)), np.random.default_rng(0), 0
    whole = file.read_bytes()
    READERS[name](file)
    for _ in range(120):
        file.write_bytes(damaged(whole, rng))
        refused += 1
        with suppress(SynmorphError):
            READERS[name](file)
            refused -= 1
    assert refused


@pytest.mark.parametrize("kind", FORMATS)
def test_a_photos_damaged_header_gives_an_image_or_a_clear_error(kind):
    rng, exif, images = np.random.default_rng(0), PIL.Image.Exif(), 0
    exif.update({271: "a camera", 274: 6, 282: 72.0})
    PIL.Image.new("RGB", (24, 32), "tan").save(whole := io.BytesIO(), kind, exif=exif.tobytes())
    for _ in range(700):
        data = np.frombuffer(whole.getvalue(), np.uint8).copy()
        data[rng.integers(0, min(len(data), 300), 2)] = rng.integers(0, 13, 2)  # 1 to 12 are EXIF's types
        with suppress(SynmorphError):
            images += read_photo(data.tobytes()).shape[2] == 3
    assert 0 < images < 700


@pytest.mark.skipif(not shutil.which("prlimit"), reason="prlimit is not on PATH")
def test_oversized_files_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    with (huge := tmp_path / "huge.png").open("wb") as file:
        file.truncate(20 << 30)
    laughs = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{x: *a{n}, y: *a{n}}}\n" for n in range(60))
    (tmp_path / "laughs.yaml").write_text(laughs)
    (tmp_path / "deep.json").write_text("[" * 100_000)
    (tmp_path / "frs.json").write_text(json.dumps({"frs": [0.5, False]}))
    for arguments, cause in (
        (["metrics", "det", huge], "larger than"),
        (["metrics", "map", tmp_path, "--frs", tmp_path / "deep.json"], "deep.json"),
        (["build", tmp_path / "out", "--config", huge], "larger than"),
        (["build", tmp_path / "out", "--config", tmp_path / "laughs.yaml"], "more than 200,000 values"),
        (["score", huge], "huge.png"),
    ):
        command = ["prlimit", f"--data={3 << 30}", "--cpu=30", *SYNMORPH, *arguments]
        outcome = subprocess.run(command, capture_output=True, text=True)
        assert outcome.returncode == 1 and cause in outcome.stderr and "Traceback" not in outcome.stderr
