"""Each job through the command, Python and HTTP, on a small input and a large one.

python -m benchmarks.interfaces [JOB...] [--work DIR] [--no-large]

The command's time is from a cold start. Python's is in a process that has imported synmorph and, for `morph` and
`score`, has made the call before, as has the service. Datasets are `demo`, and `demo` with ten times the people.
"""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
import PIL.Image
import requests
import typer

import synmorph
from benchmarks.bench import CONFIG, seconds
from benchmarks.rows.map_scores import write_scores
from benchmarks.service_process import running_service

WARM = ("morph", "score", "score --probe")


class Job(NamedTuple):
    name: str
    command: list[object]
    python: Callable[[], object] | None
    http: Callable[[str], requests.Response] | None = None


def jobs(folder: Path, large: bool) -> Iterator[Job]:
    """Whatever a job writes goes to `out`. Later jobs read the first one's dataset."""
    out, data, people = folder / "out", folder / "dataset", 160 if large else 16
    build = ["build", out, "--preset=demo", f"--identities={people}", f"--seed={CONFIG.seed}"]
    yield Job("build", build, lambda: synmorph.build(out, "demo", identities=people, seed=CONFIG.seed))
    if not data.exists():
        if not out.exists():
            synmorph.build(out, "demo", identities=people, seed=CONFIG.seed)
        out.rename(data)
    yield Job("build, finished", ["build", data], lambda: synmorph.build(data))
    yield Job("verify", ["verify", data], lambda: synmorph.verify(data))
    yield Job("export", ["export", data, out, "--format=webdataset"], lambda: synmorph.export(data, out, "webdataset"))
    yield Job("trials", ["trials", data, "--task=dmad", "-o", out], lambda: synmorph.list_trials(data, "dmad", out))
    yield Job("evaluate, first", ["evaluate", data, "-o", out], None)
    yield Job("evaluate, again", ["evaluate", data, "-o", out], lambda: synmorph.evaluate(data, out))
    yield Job("calibrate thresholds", ["calibrate", "thresholds", data], lambda: synmorph.calibrate_thresholds(data))
    yield Job(
        "train ddfr", ["train", data, "--detector=ddfr", "-o", out], lambda: synmorph.train(data, out, detector="ddfr")
    )
    grid = {"datasets": {"synthetic": data}, "detectors": ["ddfr"], "settings": {"controls": []}}
    command = ["experiment", "controls", "-o", out, f"--data=synthetic={data}", "--detector=ddfr", "--set=controls=[]"]
    yield Job("experiment", command, lambda: synmorph.experiment("controls", out, **grid))

    photos = _write_photos(synmorph.Dataset(data), folder / "photos")
    yield Job("import", ["import", photos, out], lambda: synmorph.import_photos(photos, out))
    yield Job("score a folder", ["score", photos], lambda: synmorph.score(photos))

    a, b = (folder / f"{name}.jpg" for name in "ab")
    for file, source in zip((a, b), sorted(photos.glob("*/*")), strict=False):
        PIL.Image.open(source).resize((4000, 4000) if large else (600, 600)).save(file, quality=92)

    def post(path: str, **files: Path) -> Callable[[str], requests.Response]:
        return lambda url: requests.post(url + path, files={name: file.read_bytes() for name, file in files.items()})

    png = folder / "morph.png"
    yield Job("morph", ["morph", a, b, "-o", png], lambda: synmorph.morph(a, b, png), post("/v1/morph", a=a, b=b))
    yield Job("score", ["score", a], lambda: synmorph.score(a), post("/v1/score", image=a))
    yield Job(
        "score --probe", ["score", a, "--probe", b], lambda: synmorph.score(a, b), post("/v1/score", image=a, probe=b)
    )

    morph = np.arange(1_000_000 if large else 1000) % 2
    table = {"label": np.array(["bonafide", "morph"])[morph], "score": np.random.default_rng(0).normal(2 * morph)}
    pd.DataFrame(table).to_csv(scores := folder / "scores.csv", index=False)
    yield Job("metrics det", ["metrics", "det", scores], lambda: synmorph.det_metrics(scores))
    info = write_scores(matches := folder / "map", 115_450 if large else 2045)
    yield Job("metrics map", ["metrics", "map", matches, "--frs", info], lambda: synmorph.map_metrics(matches, info))
    if not large:
        yield Job("--help", ["--help"], None)
        yield Job("models list", ["models", "list"], synmorph.list_models)
        yield Job("doctor", ["doctor"], synmorph.doctor)


def main(
    names: Annotated[list[str] | None, typer.Argument(help="By default all.")] = None,
    work: Annotated[Path, typer.Option(help="A new folder.")] = Path("out/interfaces"),
    large: bool = True,
) -> None:
    print("| Job | Input | Command | Python | HTTP |\n|---|---|---|---|---|")
    for size in ("small", "large")[: 1 + large]:
        (folder := work / size).mkdir(parents=True, exist_ok=True)
        for job in jobs(folder, size == "large"):
            if not names or job.name in names:
                times = ["" if spent is None else f"{spent:.2f} s" for spent in _time(job, folder / "out")]
                print("|", " | ".join([f"`{job.name}`", size, *times]), "|", flush=True)


def _time(job: Job, out: Path) -> Iterator[float | None]:
    def afresh(work: Callable[[], object], warm: bool) -> float:
        if warm:
            work()
        shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
        return seconds(work)

    command = [sys.executable, "-m", "synmorph", *map(str, job.command)]
    yield afresh(lambda: subprocess.run(command, check=True, capture_output=True), False)
    yield job.python and afresh(job.python, job.name in WARM)
    with ExitStack() as stack:
        url = job.http and stack.enter_context(running_service()).url
        yield job.http and afresh(lambda: job.http(url).raise_for_status(), True)


def _write_photos(dataset: synmorph.Dataset, folder: Path) -> Path:
    for row in dataset.manifest.query("kind == 'base'").itertuples():
        (folder / row.identity).mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(dataset.image(row.path)).save(folder / row.identity / "1.jpg", quality=92)
    return folder


if __name__ == "__main__":
    typer.run(main)
