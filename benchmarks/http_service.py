"""Measure the service's rates and latencies beside the same work in process, under overload and after a kill.

python -m benchmarks.http_service DATASET SINGLE_IMAGE_MODEL DIFFERENTIAL_MODEL
"""

import asyncio
import io
import multiprocessing
import os
import time
import warnings
from typing import Any

import PIL.Image
import typer

from benchmarks.http_load import Form, Tally, at_rate, form, with_clients
from benchmarks.service_process import RunningService, running_service
from synmorph.cli.output import print_table
from synmorph.datasets.dataset import Dataset
from synmorph.detectors.scoring.verdicts import Score
from synmorph.serve.engines import Job, ScoreRequest, Scoring
from synmorph.serve.settings import Service
from synmorph.toolkit import Toolkit

PHOTOS = 8
Trials = dict[str, list[dict[str, bytes]]]


def main(dataset: str, single: str, differential: str, seconds: float = 6, replicas: int = os.cpu_count() or 1) -> None:
    warnings.simplefilter("ignore", ResourceWarning)  # aiohttp's, about large bodies
    source = Dataset(dataset)
    pngs = [source.folder.read(path) for path in source.manifest["path"][:PHOTOS]]
    jpegs = [_jpeg(png) for png in pngs]
    trials: Trials = {
        "score, JPEG": [{"image": photo} for photo in jpegs],
        "score, PNG": [{"image": photo} for photo in pngs],
        "score with a probe, JPEG": [{"image": a, "probe": b} for a, b in zip(jpegs, jpegs[::-1], strict=True)],
    }
    forms = {name: [form(**files) for files in requests] for name, requests in trials.items()}
    morphs = [form(a=a, b=b) for a, b in zip(jpegs, jpegs[::-1], strict=True)]
    print(f"Load average at the start: {os.getloadavg()[0]:.2f}, on {os.cpu_count()} cores.")
    print(f"A JPEG has {len(jpegs[0]) / 1e6:.2f} MB and a PNG {len(pngs[0]) / 1e6:.2f} MB.")

    for count in sorted({1, replicas}):
        alone = in_process(Service(models=(single, differential)), trials, count, seconds)
        fixed = [f"--set={lane}.{end}_replicas={count}" for lane in ("score", "morph") for end in ("min", "max")]
        started = time.perf_counter()
        with running_service("--model", single, "--model", differential, *fixed) as service:
            print(f"\nReplicas in each lane: {count}. The service started in {time.perf_counter() - started:.0f} s.")
            cases = [(name, "/v1/score", forms[name]) for name in forms] + [("morph, JPEG", "/v1/morph", morphs)]
            capacity = asyncio.run(rates(service, [*cases, ("health", "/healthz", [None])], alone, count, seconds))
            if count == replicas:
                asyncio.run(hardships(service, forms["score, JPEG"], morphs, capacity["score, JPEG"], seconds))


def in_process(service: Service, trials: Trials, processes: int, seconds: float) -> dict[str, float]:
    """Return the scores a second, summed over as many processes as the service has replicas."""
    os.environ["OMP_NUM_THREADS"] = "1"  # as Ray gives a replica; NumPy's own threads would compete for the cores
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(processes) as pool:
        together = manager.Barrier(processes)
        each = pool.starmap(_score_for, [(service, trials, seconds, together)] * processes, chunksize=1)
    return {name: sum(rates[name] for rates in each) for name in trials}


def _score_for(service: Service, trials: Trials, seconds: float, together: Any) -> dict[str, float]:
    from synmorph.runtime.devices import dedicate_process

    dedicate_process(threads=1)
    scorer, rates = Scoring(Toolkit(), service), {}
    for name, requests in trials.items():
        batch = [Job(ScoreRequest(**files)) for files in requests]
        scorer.answer(batch)
        together.wait()
        scored, started = 0, time.perf_counter()
        while time.perf_counter() - started < seconds:
            scored += sum(isinstance(pages[0], Score) for pages in scorer.answer(batch))
        rates[name] = scored / (time.perf_counter() - started)
    return rates


async def rates(
    service: RunningService, cases: list[tuple[str, str, Any]], alone: dict[str, float], replicas: int, seconds: float
) -> dict[str, float]:
    rows, capacity = [], {}
    for name, path, forms in cases:
        url, span = service.url + path, seconds if forms[0] else seconds / 6
        await with_clients(url, forms, 4 * replicas, span / 6)  # to warm up
        for clients, share in ((1, 1 / 2), (min(8 * replicas, 16), 1))[replicas > 1 :]:
            tally = await with_clients(url, forms, clients, span * share)
            beside = [f"{alone[name]:.1f}", f"{tally.rate / alone[name]:.0%}"] if name in alone else ["", ""]
            rows.append([name, clients, f"{tally.rate:.1f}", *_times(tally), *beside, dict(tally.statuses)])
            capacity[name] = tally.rate
    print_table(["request", "clients", "a second", "p50 ms", "p99 ms", "in process", "share", "statuses"], rows)
    return capacity


async def hardships(
    service: RunningService, scores: list[Form], morphs: list[Form], capacity: float, seconds: float
) -> None:
    url = f"{service.url}/v1/score"
    beside, _ = await asyncio.gather(
        with_clients(url, scores, 8, seconds), with_clients(f"{service.url}/v1/morph", morphs, 8, seconds)
    )
    print(f"Beside 8 clients that morph: {_summary(beside)}")

    memory = [service.megabytes()]
    flood = asyncio.create_task(at_rate(url, scores, 10 * capacity, 2.5 * seconds))
    while not flood.done():
        await asyncio.wait([flood], timeout=1)
        memory.append(await asyncio.to_thread(service.megabytes))
    tally = flood.result()
    print(
        f"At {len(tally.answers) / (2.5 * seconds):.0f} requests a second for {tally.seconds:.0f} s: {_summary(tally)}"
    )
    print(f"  503 came in p50 {tally.milliseconds(50, 503):.0f} ms and p99 {tally.milliseconds(99, 503):.0f} ms.")
    print(f"  Megabytes, second by second: {', '.join(f'{value:.0f}' for value in memory)}.")
    print(f"Straight after: {_summary(await with_clients(url, scores, 16, seconds / 2))}")

    for replica in service.replicas("score"):
        replica.kill()
    started = time.perf_counter()
    while time.perf_counter() - started < 120 and not (await with_clients(url, scores, 1, 0.2)).statuses[200]:
        pass
    print(f"With every scoring replica killed, the next score came after {time.perf_counter() - started:.0f} s.")


def _times(tally: Tally) -> list[str]:
    return [f"{tally.milliseconds(percentile):.0f}" for percentile in (50, 99)]


def _summary(tally: Tally) -> str:
    p50, p99 = _times(tally)
    return f"{tally.rate:.1f} scores a second, p50 {p50} ms, p99 {p99} ms, statuses {dict(tally.statuses)}."


def _jpeg(png: bytes) -> bytes:
    PIL.Image.open(io.BytesIO(png)).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


if __name__ == "__main__":
    typer.run(main)
