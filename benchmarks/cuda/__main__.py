"""Time the generators, the recognisers, MIPGAN and training beside plain eager torch, and print CSV.

It needs only torch, timm, NumPy and this checkout: the weights are random.
"""

import argparse
import csv
import statistics
import sys
import time

import torch

from benchmarks.cuda import stand_ins


def main() -> None:
    stand_ins.install()
    from benchmarks.cuda.rows import ROWS, Work
    from benchmarks.cuda.seeded import SeededToolkit
    from synmorph.runtime.devices import cuda_problem, dedicate_gpu

    parser = argparse.ArgumentParser("python -m benchmarks.cuda", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--batch", type=int, default=16, help="Images at once. The other rows' batches follow it.")
    parser.add_argument("--turns", type=int, default=5, help="The median of so many is given, after one to warm up.")
    parser.add_argument("--small", action="store_true", help="Narrow StyleGAN2, only to see that the command works.")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    if on_gpu and (problem := cuda_problem()):
        sys.exit(f"torch cannot use a GPU: {problem}. To try the command, give --device cpu --batch 2 --small.")

    def measure(work: Work, as_worker: bool) -> tuple[float, float]:
        """Return the milliseconds for an item, and the most GiB that torch held on the GPU."""
        if on_gpu:
            dedicate_gpu(memory_share=1)
            torch.backends.cudnn.deterministic &= as_worker
            torch.cuda.reset_peak_memory_stats()
        seconds = []
        for _ in range(1 + options.turns):
            started = time.perf_counter()
            work.run()  # every row ends by bringing its result to the CPU, which waits for the GPU
            seconds.append(time.perf_counter() - started)
        peak = torch.cuda.max_memory_allocated() / 2**30 if on_gpu else 0
        return 1000 * statistics.median(seconds[1:]) / work.items, peak

    toolkit, table = SeededToolkit(options.device, options.small), csv.writer(sys.stdout)
    hardware = torch.cuda.get_device_name() if on_gpu else "cpu"
    table.writerow(["row", "device", "torch", "plain_ms", "ours_ms", "speed_up", "ours_peak_gib", "item"])
    for name in options.rows:
        row = ROWS[name](toolkit, options.batch)
        (plain, _), (ours, peak) = measure(row.plain, as_worker=False), measure(row.ours, as_worker=True)
        figures = [f"{figure:.3f}" for figure in (plain, ours, plain / ours, peak)]
        table.writerow([name, hardware, torch.__version__, *figures, row.note])
        sys.stdout.flush()


if __name__ == "__main__":
    main()
