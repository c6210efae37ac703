"""Mated samples (SynMorph 3.2): other pictures of a base sample's identity."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.datasets.shard import Shard
from synmorph.identities.base import MAX_MINOR
from synmorph.identities.inspection import Sample, inspect
from synmorph.identities.settings import Edited, MatedKind
from synmorph.identities.subject import Subject
from synmorph.recognition.protocol import distance
from synmorph.runtime.seeds import derive_rng, derive_seed
from synmorph.toolkit import Toolkit

BATCH = 8
SMALLEST_EDIT = 0.35  # of an attribute's largest: less would be hard to see
RETREAT = 0.7  # how much smaller the edits are at each further attempt


@dataclass(frozen=True)
class Edit:
    latent: Floats
    scales: dict[str, float]


def render_mated(toolkit: Toolkit, config: Config, shard: Shard, kind: MatedKind, subject: Subject) -> None:
    """Write one identity's samples of one kind."""
    sampler = _Sampler(toolkit, config, kind, subject, shard)
    numbers = iter(range(getattr(config.mated, kind).count))
    while batch := list(islice(numbers, BATCH)):
        found = sampler.along_components(batch) if kind == "frpca" else sampler.along_attributes(batch)
        for number, (edit, sample) in sorted(found.items()):
            row = replace(
                subject.row,
                id=f"{subject.row.identity}-{kind}{number:02d}",
                kind=kind,
                role="enrolment" if kind == "ifgs" else "probe",
                capture=f"{kind}{number:02d}",
                processing="gate" if sampler.at_gate(number) else None,
                edits=json.dumps({name: round(scale, 4) for name, scale in edit.scales.items()}),
            )
            shard.add(row, sample.image, sample.vectors)
    shard.commit()


class _Sampler:
    def __init__(self, toolkit: Toolkit, config: Config, kind: MatedKind, subject: Subject, shard: Shard) -> None:
        self.toolkit, self.config, self.kind, self.subject, self.shard = toolkit, config, kind, subject, shard
        self.directions = toolkit.directions(config.models)
        assert subject.latent is not None, "only generated identities get mated samples"
        self.latent = subject.latent
        self.key = (config.seed, kind, subject.row.id)

    def at_gate(self, number: int) -> bool:
        """Spread evenly over the numbers, starting with a plain one."""
        share = getattr(getattr(self.config.mated, self.kind), "gate", 0)
        return int((number + 1) * share) > int(number * share)

    def along_attributes(self, numbers: list[int]) -> dict[int, tuple[Edit, Sample]]:
        """IFGS and IFGD."""
        settings: Edited = getattr(self.config.mated, self.kind)
        found: dict[int, tuple[Edit, Sample]] = {}
        for attempt in range(settings.attempts):
            edits = {n: self._attribute_edit(settings, n, attempt) for n in numbers if n not in found}
            found.update(self._keep(edits))
        return found

    def along_components(self, numbers: list[int]) -> dict[int, tuple[Edit, Sample]]:
        """FRPCA: as far along a principal component as the identity holds, found by bisection."""
        settings = self.config.mated.frpca
        found: dict[int, tuple[Edit, Sample]] = {}
        deviations = dict.fromkeys(numbers, settings.max_deviations)
        for depth in range(1, settings.bisections + 2):
            kept = dict(self._keep({n: self._component_edit(n, size) for n, size in deviations.items()}))
            found.update(kept)
            step = settings.max_deviations / 2**depth
            moved = {n: size + (step if n in kept else -step) for n, size in deviations.items()}
            deviations = {n: size for n, size in moved.items() if size < settings.max_deviations}
        return found

    def _attribute_edit(self, settings: Edited, number: int, attempt: int) -> Edit:
        rng, strength = derive_rng(*self.key, number, attempt), RETREAT**attempt
        base = self.directions.predict(self.latent)
        targets = {name: float(value) for name, value in base.items()}
        for name, largest in sorted(settings.edits.items()):
            sign = 1 if name == "smile" else rng.choice([-1, 1])  # a base is as unsmiling as faces get
            targets[name] += sign * rng.uniform(SMALLEST_EDIT, 1) * largest * strength
        targets["age"] = max(targets["age"], self.config.identities.min_age)
        jitter = rng.standard_normal(len(self.directions.components)) @ self.directions.components
        latent = self.directions.edit(self.latent + settings.jitter * strength * jitter, targets)
        scales = {name: float(targets[name] - base[name]) for name, largest in settings.edits.items() if largest}
        return Edit(latent, scales | {"jitter": settings.jitter * strength})

    def _component_edit(self, number: int, deviations: float) -> Edit:
        rng = derive_rng(*self.key)
        component = int(rng.permutation(len(self.directions.components))[number])
        deviations *= int(derive_rng(*self.key, number).choice([-1, 1]))
        latent = self.latent + deviations * self.directions.components[component]
        seen = {name: float(value) for name, value in self.directions.predict(latent).items()}
        adult = {"age": max(seen["age"], self.config.identities.min_age), "minor": min(seen["minor"], MAX_MINOR)}
        return Edit(self.directions.edit(latent, adult), {"component": component, "deviations": deviations})

    def _keep(self, edits: dict[int, Edit]) -> Iterator[tuple[int, tuple[Edit, Sample]]]:
        """The edits that still show the subject."""
        if not edits:
            return
        latents = np.stack([edit.latent for edit in edits.values()])
        seeds = [derive_seed(*self.key, "noise", number) for number in edits]
        at_gate = [seed for number, seed in zip(edits, seeds, strict=True) if self.at_gate(number)]
        samples = inspect(self.toolkit, self.config, latents, seeds, self.kind == "ifgs", at_gate)
        for (number, edit), sample in zip(edits.items(), samples, strict=True):
            if isinstance(sample, str):
                self.shard.rejections[f"{self.kind}: {sample}"] += 1
            elif distance(sample.embedding, self.subject.embedding) > self.config.mated.max_distance:
                self.shard.rejections[f"{self.kind}: identity lost"] += 1
            else:
                yield number, (edit, sample)
