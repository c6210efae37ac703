"""The bookkeeping of a dataset as large as SynMorph's, and of one ten times that, on made-up rows.

python -m benchmarks.scale [ROWS...]

Each job runs in a new process. Its processor time and that process's peak memory are reported.
"""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import typer

from synmorph.actors.build import Build
from synmorph.actors.pool import Pool
from synmorph.api.verifying import verify
from synmorph.cli.output import print_table
from synmorph.config.build import load_config
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import ManifestRow, to_table
from synmorph.datasets.publish import publish
from synmorph.evaluation.attack_potential import Comparisons, attack_potential
from synmorph.evaluation.error_rates import error_rates
from synmorph.identities.pairs import pair_up
from synmorph.identities.subject import Subject
from synmorph.io.folder import Folder
from synmorph.weights.store import file_sha256

ROWS_PER_IDENTITY, ROWS_PER_PART = 300, 200
CONFIG = load_config("paper", settings={"check_models": False})
Job = Callable[[Path, int], Callable[[], object]]


def pairing(folder: Path, rows: int) -> Callable[[], object]:
    subjects = _subjects(rows)
    return lambda: pair_up(subjects, CONFIG)


def resuming(folder: Path, rows: int) -> Callable[[], object]:
    """Listing the parts, pairing again, and finding every morph's shard finished."""
    subjects = _subjects(rows)
    done = {f"morph-{method}-{at:07d}" for method in CONFIG.morphs.methods for at in range(0, 50 * len(subjects), 8)}

    def resume() -> None:
        build = Build(Pool(), Folder(folder), DatasetInfo(imported={}), CONFIG)
        build.finished |= done
        build.morph(subjects, {})

    return resume


def manifest(folder: Path, rows: int) -> Callable[[], object]:
    return lambda: publish(Folder(folder), DatasetInfo(imported={}))


def verifying(folder: Path, rows: int) -> Callable[[], object]:
    """Every row names one small file, so this leaves out the time that reading real images takes."""
    return lambda: verify(folder)


def det(folder: Path, rows: int) -> Callable[[], object]:
    rng, morph = np.random.default_rng(0), np.arange(rows) % 2
    table = pd.DataFrame({"label": np.array(["bonafide", "morph"])[morph], "score": rng.normal(2 * morph)})
    return lambda: error_rates(table, resamples=0)


def map_matrix(folder: Path, rows: int) -> Callable[[], object]:
    """A third of the rows are morphs, each with five attempts for each parent."""
    found = {"frs": Comparisons(np.random.default_rng(0).random((rows // 3, 2, 5)), 0.5, False)}
    return lambda: attack_potential(found)


def main(rows: list[int] = typer.Argument(None)) -> None:  # noqa: B008
    jobs, table = (pairing, resuming, manifest, verifying, det, map_matrix), []
    for count in rows or (700_000, 7_000_000):
        with tempfile.TemporaryDirectory() as folder:
            _write_parts(Path(folder), count)
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                table += [(job.__name__, f"{count:,}", *pool.apply(_cost, (job, Path(folder), count))) for job in jobs]
    print_table(["job", "rows", "seconds", "peak MB"], table)


def _cost(job: Job, folder: Path, rows: int) -> tuple[str, int]:
    work, started = job(folder, rows), time.process_time()
    work()
    return f"{time.process_time() - started:.1f}", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def _subjects(rows: int) -> list[Subject]:
    embeddings = np.random.default_rng(0).standard_normal((rows // ROWS_PER_IDENTITY, 512), np.float32)
    people = (
        ManifestRow(
            id=str(number), kind="base", identity=str(number), source="", split="train", gender="fm"[number % 2]
        )
        for number in range(len(embeddings))
    )
    return [Subject(row, np.empty(0), vector, vector) for row, vector in zip(people, embeddings, strict=True)]


def _write_parts(folder: Path, rows: int) -> None:
    (folder / "parts").mkdir()
    (image := folder / f"{'x' * 50}.png").write_bytes(b"no image")
    row = ManifestRow(
        id="", path=image.name, sha256=file_sha256(image), kind="ifgd", identity="", source="", split="train"
    )
    part = to_table([row] * ROWS_PER_PART).replace_schema_metadata({"rejections": "{}", "side_tables": "[]"})
    for number in range(rows // ROWS_PER_PART):
        person = f"stylegan2-0-f{number:06d}"
        ids = {"id": [f"{person}-ifgd{n:02d}" for n in range(ROWS_PER_PART)], "identity": [person] * ROWS_PER_PART}
        for name, values in ids.items():
            part = part.set_column(part.schema.get_field_index(name), name, pa.array(values))
        pq.write_table(part, folder / "parts" / f"ifgd-{person}.parquet", compression="zstd")


if __name__ == "__main__":
    typer.run(main)
