"""Find out in a minute or two whether a long run will work."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.backbones.perceptual import PERCEPTUAL
from synmorph.config.build import Config, load_config
from synmorph.errors import SynmorphError
from synmorph.evaluation.features import QUALITY
from synmorph.faces import locator
from synmorph.faces.pose import POSE_ESTIMATORS
from synmorph.generators.catalogue import GENERATORS
from synmorph.health.behaviour import ModelsToCheck, check_models
from synmorph.health.check import Check
from synmorph.health.machine import inspect_machine
from synmorph.io.folder import Folder
from synmorph.pipeline.plan import BYTES_PER_IMAGE, plan, required_models
from synmorph.recognition.catalogue import RECOGNISERS, recogniser_models
from synmorph.runtime.catalogue import Catalogue
from synmorph.weights import store


def doctor(
    preset: str | None = None,
    *,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    recognisers: Sequence[str] = (),
    resources: Resources | None = None,
) -> list[Check]:
    """Check the nodes, the storage at `out`, the models that this build needs, and how each model present behaves.

    `recognisers` adds a user's own. Nothing is downloaded on this machine.
    """
    wanted = load_config(preset, config, settings)
    for name in recognisers:
        recogniser_models(name)
    with Pool(resources) as pool:
        return [
            *_nodes(pool),
            *_storage(pool, wanted, out),
            *_files(wanted),
            *_behaviour(pool, wanted, recognisers),
        ]


def _nodes(pool: Pool) -> Iterator[Check]:
    machines = pool.on_every_node(inspect_machine)
    import ray

    ours = machines[0].versions
    differing = sorted({name for m in machines for name in ours | m.versions if m.versions.get(name) != ours.get(name)})
    listed = ", ".join(f"{name} {version}" for name, version in ours.items())
    yield Check.that(not differing, "versions", f"the nodes differ in {', '.join(differing)}" if differing else listed)
    declared = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    for machine, has in zip(machines, declared, strict=False):
        usable = len(machine.gpus) >= has.get("GPU", 0)
        gpus = ", ".join(machine.gpus) or "no GPU"
        detail = f"{has.get('CPU', 0):g} cores, {has.get('memory', 0) / 2**30:.0f} GiB, {gpus}"
        yield Check.that(usable, f"node {machine.host}", detail if usable else f"{detail}: torch cannot use Ray's GPUs")
        yield replace(machine.faiss, name=f"FAISS on {machine.host}")


def _storage(pool: Pool, config: Config, out: str | os.PathLike[str] | None) -> Iterator[Check]:
    from synmorph.actors.worker import check_shared

    folder = Folder(out or ".")
    if folder.is_local:  # the nearest folder that exists, so that nothing is left behind
        folder = Folder(next(path for path in (Path(folder.location), *Path(folder.location).parents) if path.is_dir()))
        need, free = plan(config).images * BYTES_PER_IMAGE[config.compress], shutil.disk_usage(folder.location).free
        yield Check.that(
            free > need, "free space", f"{free / 1e9:,.1f} GB in {folder}; the build takes {need / 1e9:,.1f}"
        )
    if out is None:
        yield Check("shared storage", "skipped", "give --out to try it")
        return
    name = f".doctor-{uuid.uuid4().hex}"
    try:
        folder.write(f"{name}/marker", name.encode())
        pool.on_every_node(check_shared, [(folder, f"{name}/marker", name.encode())])
        yield Check("shared storage", "ok", f"{folder} can be written, and every node sees it")
        folder.delete(name)
    except (SynmorphError, OSError) as error:
        yield Check("shared storage", "failed", str(error))


def _files(config: Config) -> Iterator[Check]:
    needed = required_models(config)
    for name, record in store.records().items():
        state = store.state(name)
        if state == "damaged" or (state == "missing" and name in needed):
            yield Check(
                f"{name} file", "failed", f"{state}: `synmorph models pull {name}` gets it from {record.source}"
            )
    if all(store.state(name) == "ready" for name in needed):
        yield Check("model files", "ok", f"{', '.join(needed)} are in {store.root()}")


def _behaviour(pool: Pool, config: Config, own: Sequence[str]) -> Iterator[Check]:
    def ready(files: Sequence[str]) -> bool:
        return all(store.state(file) == "ready" for file in files)

    def present(catalogue: Catalogue[Any]) -> list[str]:
        return [name for name in catalogue if ready(catalogue[name].models)]

    generators = sorted(present(GENERATORS), key=lambda name: name != config.models.generator)
    if not generators or not ready(locator.MODELS):
        yield Check("behaviour", "skipped", "it takes a generator and the face detector: run `synmorph models pull`")
        return
    named = [name for name in (config.models.recogniser, *own) if ready(recogniser_models(name))]
    to_check = ModelsToCheck(
        [*present(RECOGNISERS), *named], present(POSE_ESTIMATORS), present(QUALITY), present(PERCEPTUAL)
    )
    for place, name in enumerate(generators):
        models = config.models.model_copy(update={"generator": name})
        yield from pool.call(check_models, models, ModelsToCheck() if place else to_check)
