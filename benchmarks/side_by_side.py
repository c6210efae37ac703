"""Each path beside its baseline, in one run. Both sides get the same one core, as a worker does.

python -m benchmarks.side_by_side [ROW...] [--peers DIR] [--work DIR] [--device cuda]
"""

import os
from pathlib import Path
from typing import Annotated

import typer

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", OMP_NUM_THREADS="1")

from benchmarks.bench import Bench, Skipped
from benchmarks.rows import builds, embedding, generators, landmark_morph, map_scores, mipgan, registry, training
from synmorph.cli.output import print_table
from synmorph.runtime.devices import choose_device, dedicate_process
from synmorph.runtime.progress import say

ON_ONE_CORE = [
    generators.mobilestylegan,
    generators.stylegan2,
    generators.mated_sample,
    generators.sample_beside_a_gpu,
    embedding.embedding,
    landmark_morph.landmark_morph,
    mipgan.mipgan,
    registry.registry,
    map_scores.map_scores,
    training.training,
]
ROWS = {row.__name__: row for row in [*ON_ONE_CORE, builds.renders, builds.workers]}


def main(
    rows: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(ROWS)}. By default all.")] = None,
    peers: Annotated[Path | None, typer.Option(help="A folder of the baselines' checkouts.")] = None,
    work: Annotated[Path, typer.Option(help="Where slow baselines are kept between runs.")] = Path("out/benchmarks"),
    device: str = "cpu",
) -> None:
    if unknown := set(rows or ()) - set(ROWS):
        raise typer.BadParameter(f"there is no row {min(unknown)}")
    work.mkdir(parents=True, exist_ok=True)
    dedicate_process(threads=1)
    bench, cores, table = Bench(peers, work, choose_device(device)), os.sched_getaffinity(0), []
    for name in rows or ROWS:
        os.sched_setaffinity(0, {max(cores)} if ROWS[name] in ON_ONE_CORE else cores)
        say(f"Timing {name}, at a load average of {os.getloadavg()[0]:.1f}.")
        try:
            results = ROWS[name](bench)
        except Skipped as reason:
            say(f"Skipped: {reason}.")
            continue
        for one in results:
            costs = (f"{cost:.4g} {one.unit}" for cost in (one.baseline, one.ours))
            table.append((one.path, *costs, f"{one.baseline / one.ours:.2f}x", one.note))
    print_table(["path", "baseline", "synmorph", "gain", ""], table)


if __name__ == "__main__":
    typer.run(main)
