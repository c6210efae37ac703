"""The checks of `synmorph doctor`: the nodes, the storage, the model files and the models' behaviour."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, TypeVar

from synmorph.backbones.perceptual import PERCEPTUAL
from synmorph.config.build import Config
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
from synmorph.runtime.executor import Executor, Node, call
from synmorph.weights import store

R = TypeVar("R")


class Cluster(Executor, Protocol):
    """What the checks need of a cluster, besides its workers."""

    def on_every_node(self, function: Callable[..., R], *arguments: Any) -> list[tuple[Node, R]]: ...

    def require_shared(self, folder: Folder, name: str) -> None:
        """Raise a `SynmorphError` unless every node sees the file `name` as this process does."""


def diagnose(
    cluster: Cluster, config: Config, out: str | os.PathLike[str] | None, own_recognisers: Sequence[str]
) -> list[Check]:
    for name in own_recognisers:
        recogniser_models(name)  # refuses an unknown name before any work
    return [
        *check_nodes(cluster),
        *check_storage(cluster, config, out),
        *check_model_files(config),
        *check_behaviour(cluster, config, own_recognisers),
    ]


def check_nodes(cluster: Cluster) -> Iterator[Check]:
    inspected = cluster.on_every_node(inspect_machine)
    first, *others = (machine.versions for _, machine in inspected)
    differing = sorted({name for other in others for name in first | other if other.get(name) != first.get(name)})
    listed = ", ".join(f"{name} {version}" for name, version in first.items())
    yield Check.that(not differing, "versions", f"the nodes differ in {', '.join(differing)}" if differing else listed)

    some_gpu_works = any(node.gpus and machine.gpus for node, machine in inspected)
    for node, machine in inspected:
        name, gpus = f"node {machine.host}", ", ".join(machine.gpus) or "no GPU"
        detail = f"{node.cores:g} cores, {node.memory_bytes / 2**30:.0f} GiB, {gpus}"
        if len(machine.gpus) >= node.gpus:
            yield Check(name, "ok", detail)
        else:
            detail += f": torch cannot use Ray's GPUs ({machine.gpu_problem or 'it finds fewer'})"
            # One job never mixes devices, so it falls back on the CPU only if no GPU works.
            yield (
                Check(name, "failed", detail)
                if some_gpu_works
                else Check(name, "warning", f"{detail}; jobs use the CPU")
            )
        yield replace(machine.faiss, name=f"FAISS on {machine.host}")


def check_storage(cluster: Cluster, config: Config, out: str | os.PathLike[str] | None) -> Iterator[Check]:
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
    trial = f".doctor-{uuid.uuid4().hex}"
    try:
        (folder / trial).write("marker", trial.encode())
        cluster.require_shared(folder, f"{trial}/marker")
        outcome = Check("shared storage", "ok", f"{folder} can be written, and every node sees it")
    except (SynmorphError, OSError) as error:
        outcome = Check("shared storage", "failed", str(error))
    finally:
        with suppress(SynmorphError, OSError):
            folder.delete(trial)
    yield outcome


def check_model_files(config: Config) -> Iterator[Check]:
    needed = required_models(config)
    for name, record in store.records().items():
        state = store.state(name)
        if state == "damaged" or (state == "missing" and name in needed):
            yield Check(
                f"{name} file", "failed", f"{state}: `synmorph models pull {name}` gets it from {record.source}"
            )
    if _are_ready(needed):
        yield Check("model files", "ok", f"{', '.join(needed)} are in {store.root()}")


def check_behaviour(executor: Executor, config: Config, own_recognisers: Sequence[str]) -> Iterator[Check]:
    """Try every model whose files are present, on faces from the configured generator."""
    generators = sorted(_present(GENERATORS), key=lambda name: name != config.models.generator)
    if not generators or not _are_ready(locator.MODELS):
        yield Check("behaviour", "skipped", "it takes a generator and the face detector: run `synmorph models pull`")
        return
    named = [name for name in (config.models.recogniser, *own_recognisers) if _are_ready(recogniser_models(name))]
    to_check = ModelsToCheck(
        [*_present(RECOGNISERS), *named], _present(POSE_ESTIMATORS), _present(QUALITY), _present(PERCEPTUAL)
    )
    for place, name in enumerate(generators):
        models = config.models.model_copy(update={"generator": name})
        yield from call(executor, check_models, models, ModelsToCheck() if place else to_check)


def _are_ready(files: Sequence[str]) -> bool:
    return all(store.state(file) == "ready" for file in files)


def _present(catalogue: Catalogue[Any]) -> list[str]:
    return [name for name in catalogue if _are_ready(catalogue[name].models)]
