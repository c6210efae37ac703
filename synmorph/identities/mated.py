"""Mated samples (SynMorph 3.2): other pictures of a base sample's identity."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from synmorph.arrays import Floats
from synmorph.datasets.shard import Shard
from synmorph.identities.base import MAX_MINOR
from synmorph.identities.inspection import Sample, inspect
from synmorph.identities.settings import Edited, Mated, MatedKind, Passport
from synmorph.identities.subject import Subject
from synmorph.recognition.protocol import distance
from synmorph.runtime.seeds import derive_rng, derive_seed
from synmorph.toolkit import FaceModels, Models, Toolkit

CPU_BATCH, GPU_BATCH = 8, 32  # samples held at once; the generator and the recogniser split them to suit the device
SMALLEST_EDIT = 0.35  # of an attribute's largest: less would be hard to see
SHRINK_ON_RETRY = 0.7  # each further attempt scales the edits by this


@dataclass(frozen=True)
class Edit:
    """An edited latent, and the size of each change as the manifest records it."""

    latent: Floats
    scales: dict[str, float]


@dataclass(frozen=True)
class MatedSampler:
    """Holds everything that decides the samples of one kind, apart from the base."""

    seed: int
    named: Models
    kind: MatedKind
    settings: Mated
    min_age: float
    passport: Passport

    def noise_seed(self, base_id: str, number: int) -> int:
        return derive_seed(self.seed, self.kind, base_id, "noise", number)

    def at_gate(self, number: int) -> bool:
        """Say whether a sample goes through the gate camera. Those that do are spread evenly, after a plain one."""
        share = getattr(getattr(self.settings, self.kind), "gate", 0)
        return int((number + 1) * share) > int(number * share)


def render_mated(toolkit: Toolkit, shard: Shard, sampler: MatedSampler, subject: Subject) -> None:
    """Write one identity's samples of one kind."""
    kind, editor = sampler.kind, _Editor(toolkit.face_models(sampler.named), sampler, subject, shard.rejections)
    numbers = iter(range(getattr(sampler.settings, kind).count))
    while batch := list(islice(numbers, CPU_BATCH if toolkit.device == "cpu" else GPU_BATCH)):
        found = editor.along_components(batch) if kind == "frpca" else editor.along_attributes(batch)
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


class _Editor:
    """Edits one base's latent, and keeps the edits that still show the same person."""

    def __init__(self, models: FaceModels, sampler: MatedSampler, subject: Subject, rejections: Counter[str]) -> None:
        self.models, self.sampler, self.subject, self.rejections = models, sampler, subject, rejections
        self.kind, self.directions = sampler.kind, models.directions
        assert subject.latent is not None, "only generated identities get mated samples"
        self.latent = subject.latent
        self.key = (sampler.seed, self.kind, subject.row.id)

    def along_attributes(self, numbers: list[int]) -> dict[int, tuple[Edit, Sample]]:
        """Make IFGS or IFGD samples."""
        settings: Edited = getattr(self.sampler.settings, self.kind)
        found: dict[int, tuple[Edit, Sample]] = {}
        for attempt in range(settings.attempts):
            edits = {n: self._attribute_edit(settings, n, attempt) for n in numbers if n not in found}
            found.update(self._keep(edits))
        return found

    def along_components(self, numbers: list[int]) -> dict[int, tuple[Edit, Sample]]:
        """Make FRPCA samples. Bisection finds how far along a principal component the identity holds."""
        settings = self.sampler.settings.frpca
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
        rng, strength = derive_rng(*self.key, number, attempt), SHRINK_ON_RETRY**attempt
        base = self.directions.predict(self.latent)
        targets = {name: float(value) for name, value in base.items()}
        for name, largest in sorted(settings.edits.items()):
            sign = 1 if name == "smile" else rng.choice([-1, 1])  # a base is as unsmiling as faces get
            targets[name] += sign * rng.uniform(SMALLEST_EDIT, 1) * largest * strength
        targets["age"] = max(targets["age"], self.sampler.min_age)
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
        adult = {"age": max(seen["age"], self.sampler.min_age), "minor": min(seen["minor"], MAX_MINOR)}
        return Edit(self.directions.edit(latent, adult), {"component": component, "deviations": deviations})

    def _keep(self, edits: dict[int, Edit]) -> Iterator[tuple[int, tuple[Edit, Sample]]]:
        """Give the edits that still show the subject."""
        if not edits:
            return
        latents = np.stack([edit.latent for edit in edits.values()])
        seeds = [self.sampler.noise_seed(self.subject.row.id, number) for number in edits]
        at_gate = [seed for number, seed in zip(edits, seeds, strict=True) if self.sampler.at_gate(number)]
        samples = inspect(self.models, latents, seeds, self.sampler.passport if self.kind == "ifgs" else None, at_gate)
        for (number, edit), sample in zip(edits.items(), samples, strict=True):
            if isinstance(sample, str):
                self.rejections[f"{self.kind}: {sample}"] += 1
            elif distance(sample.embedding, self.subject.embedding) > self.sampler.settings.max_distance:
                self.rejections[f"{self.kind}: identity lost"] += 1
            else:
                yield number, (edit, sample)
