"""How many tasks a second the pool can move, in a simulation: `python -m benchmarks.pool`.

The pool and Ray are real. So that hundreds of workers fit on a small machine, one asynchronous actor answers for all
of them, and each task only waits.
"""

import asyncio
import time
from types import SimpleNamespace
from typing import Annotated, Any

import psutil
import typer

from synmorph.actors.cluster import NodeView
from synmorph.actors.launcher import ray_session
from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.runtime.executor import Resource


def main(
    workers: int = 512,
    tasks: int = 20_000,
    task_ms: Annotated[float, typer.Option(help="How long each task waits.")] = 50,
) -> None:
    class AllWorkers:
        async def start(self, *_: Any) -> NodeView:
            return NodeView("", [])

        async def run(self, _job: Any, arguments: tuple[Any, ...]) -> Any:
            await asyncio.sleep(task_ms / 1000)
            return arguments

    with ray_session(cpus=workers, _system_config={"worker_niceness": 0}), Pool(Resources(workers)) as pool:
        import ray

        actor = ray.remote(AllWorkers).options(max_concurrency=2 * workers).remote()
        pool._worker_class = SimpleNamespace(options=lambda **_: SimpleNamespace(remote=lambda: actor))
        list(pool.map(print, [()] * 2 * workers, Resource.CORE))  # so that every worker has started

        memory, started, cpu = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
        done = sum(1 for _ in pool.map(print, ((number,) for number in range(tasks)), Resource.CORE))
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        grown = (psutil.Process().memory_info().rss - memory) / 2**20
    print(f"{done / seconds:,.0f} tasks a second over {workers} simulated workers")
    print(f"The driver took {1e6 * cpu / done:,.0f} microseconds of CPU a task, and grew by {grown:.0f} MiB")


if __name__ == "__main__":
    typer.run(main)
