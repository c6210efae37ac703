"""The MAP matrix from score files, against its authors' script. Both are called in this process."""

import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, Result, in_turns
from synmorph.api.metrics import map_metrics

RECOGNISERS, ATTEMPTS = 4, 10


def map_scores(bench: Bench) -> list[Result]:
    bench.peer("Morphing-Attack-Potential")
    # The sizes of its authors' largest set, and of one of SynMorph's methods.
    return [Result(f"MAP of {morphs:,} morphs", "ms", *_race(morphs)) for morphs in (2045, 115_450)]


def write_scores(folder: Path, morphs: int) -> Path:
    """Made-up scores in the authors' layout. Returns the file of thresholds."""
    folder.mkdir(exist_ok=True)
    rng, lines = np.random.default_rng(0), pd.MultiIndex.from_product([range(morphs), ["S1", "S2"]])
    names = [f"frs{number}" for number in range(RECOGNISERS)]
    for name in names:
        scores = pd.DataFrame(rng.uniform(0.2, 0.7, (len(lines), ATTEMPTS)).round(6), lines)
        scores.to_csv(folder / f"{name}.txt", sep="\t", header=False)
    (info := folder / "FRS_Info.json").write_text(json.dumps({name: [0.5, False] for name in names}))
    return info


def _race(morphs: int) -> list[float]:
    import ComputeMAP

    with tempfile.TemporaryDirectory() as folder:
        info = write_scores(Path(folder), morphs)

        def baseline() -> None:
            sys.argv[1:] = folder, folder, str(info)
            with contextlib.redirect_stdout(io.StringIO()):
                ComputeMAP.main()

        times = in_turns(baseline, lambda: map_metrics(folder, info), 9 if morphs < 10_000 else 1)
        theirs = np.loadtxt(f"{folder}/MAPCount.txt", skiprows=1, max_rows=ATTEMPTS)[:, 1:]
        assert theirs.tolist() == map_metrics(folder, info)["counts"]
        return times
