"""Flood the service with the largest photos that it accepts, and measure its memory and its answer to a small photo.

python -m benchmarks.service_memory PORTRAIT
"""

import asyncio
import io
import time
import warnings
from collections.abc import Mapping
from pathlib import Path

import PIL.Image
import typer

from benchmarks.http_load import Form, form, with_clients
from benchmarks.service_process import RunningService, running_service
from synmorph.cli.output import print_table
from synmorph.faces.acquisition import WORKING_PIXELS
from synmorph.faces.photo import MAX_PIXELS
from synmorph.runtime.progress import say
from synmorph.serve.settings import Service

SAMPLE_S = 0.2


def main(portrait: Path, seconds: float = 10, replicas: int = 2) -> None:
    warnings.simplefilter("ignore", ResourceWarning)  # aiohttp's, about large bodies
    face, side = PIL.Image.open(portrait).convert("RGB"), int(MAX_PIXELS**0.5)
    largest, scene = face.resize((side, side)), PIL.Image.new("RGB", (side, side), "grey")
    scene.paste(face.resize((side // 3, side // 3)))  # its face is small, so it is decoded twice
    padded = _file(largest, "JPEG").ljust(int(Service().max_megabytes * 1e6) // 2 - 1000, b"\0")
    floods = {
        "64-megapixel JPEG": _file(largest, "JPEG"),
        "the same, filling 32 MB": padded,
        "64-megapixel PNG, small face": _file(scene, "PNG", compress_level=1),
        "13-megapixel JPEG, not reduced": _file(face.resize((int(WORKING_PIXELS**0.5),) * 2), "JPEG"),
    }
    fixed = [f"--set={lane}.{end}_replicas={replicas}" for lane in ("score", "morph") for end in ("min", "max")]
    with running_service(*fixed) as service:
        asyncio.run(measure(service, floods, _file(face.resize((512, 512)), "JPEG"), seconds))


async def measure(service: RunningService, floods: Mapping[str, bytes], small: bytes, seconds: float) -> None:
    for path, forms in _forms(small).items():
        await with_clients(service.url + path, forms, 4, 2)  # to warm up
    idle, rows, score = service.megabytes(), [], f"{service.url}/v1/score"
    print(f"Idle, with {len(service.replicas('score'))} replicas in each quick lane: {idle:,.0f} MB.")
    for name, photo in floods.items():
        queues = (Service().score.queue, Service().morph.queue)
        clients = [
            with_clients(service.url + path, forms, count, seconds, pause_s=1)
            for (path, forms), count in zip(_forms(photo).items(), queues, strict=True)
        ]
        flood, peak = asyncio.gather(*clients), idle
        while not flood.done():
            await asyncio.wait([flood], timeout=SAMPLE_S)
            peak = max(peak, await asyncio.to_thread(service.megabytes))
        started = time.perf_counter()
        [(status, _)] = (await with_clients(score, [form(image=small)], 1, 0)).answers
        after = f"{status} in {time.perf_counter() - started:.2f} s"
        statuses = dict(flood.result()[0].statuses + flood.result()[1].statuses)
        rows.append([name, f"{len(photo) / 1e6:.1f}", f"{peak - idle:,.0f}", f"{service.megabytes() - idle:,.0f}"])
        rows[-1] += [after, str(statuses)]
        say(f"{name}: at most {peak - idle:,.0f} MB over idle.")
    print_table(["photo", "MB", "peak MB over idle", "afterwards", "a small photo", "statuses"], rows)


def _forms(photo: bytes) -> dict[str, list[Form]]:
    return {"/v1/score": [form(image=photo), form(image=photo, probe=photo)], "/v1/morph": [form(a=photo, b=photo)]}


def _file(picture: PIL.Image.Image, kind: str, **options: int) -> bytes:
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


if __name__ == "__main__":
    typer.run(main)
