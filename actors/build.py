"""Drive a build: identities, mated samples, pairs and morphs, skipping every shard that is finished."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from synmorph.actors.features import gather_features
from synmorph.actors.identities import BASE, choose_identities
from synmorph.actors.pool import Pool
from synmorph.config.build import Config
from synmorph.datasets.dataset import Dataset, rows_of
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.shard import Shard, finished_shards, read_shard
from synmorph.datasets.side_tables import LANDMARKS, LATENTS
from synmorph.errors import SynmorphError
from synmorph.health.behaviour import ModelsToCheck, check_models
from synmorph.health.check import Check
from synmorph.identities.base import CANDIDATES
from synmorph.identities.controls import render_controls
from synmorph.identities.mated import render_mated
from synmorph.identities.pairs import Pair, draw_parents, method_cap, pair_up
from synmorph.identities.settings import MatedKind
from synmorph.identities.subject import Subject
from synmorph.io.folder import Folder
from synmorph.pipeline.morphs import reconstruct, render_morphs
from synmorph.pipeline.plan import Until
from synmorph.runtime.progress import progress, say

PAIRS_PER_SHARD = 8


class Stage(NamedTuple):
    """`job(toolkit, config, shard, *arguments)` is run for each shard that is not finished."""

    title: str
    job: Callable[..., None]
    shards: Mapping[str, tuple[Any, ...]]
    weigh: Callable[..., int] = lambda *_: 1


class Build:
    def __init__(self, pool: Pool, folder: Folder, info: DatasetInfo, config: Config) -> None:
        self.pool, self.folder, self.info, self.config = pool, folder, info, config
        self.finished = set(finished_shards(folder))
        self.unchecked = config.check_models and config.models.generator in info.models
        info.write(folder)

    def generate(self, until: Until | None) -> None:
        if BASE not in self.finished:
            checks = self._queue_checks()
            choose_identities(self.pool, self.config, self.folder, self.info, before_admitting=lambda: _heed(checks))
        self.folder.delete(CANDIDATES)
        subjects = [Subject.of(row, vectors) for row, vectors in read_shard(self.folder, BASE)[0]]
        if until != "identities":
            self._run(*(_mated_stage(kind, subjects) for kind in self.config.mated.kinds))
        if until is None:
            wanted = subjects if self.config.controls or self.config.morphs.any_parent else []
            enrolled = {subject.row.id: [subject, *self._ifgs(subject)] for subject in wanted}
            controls = {f"control-{key}": (own,) for key, own in enrolled.items() if self.config.controls}
            stand_ins = enrolled if self.config.morphs.any_parent else {}
            self.morph(subjects, stand_ins, Stage("Controls", render_controls, controls))

    def _ifgs(self, subject: Subject) -> list[Subject]:
        name = f"ifgs-{subject.row.identity}"
        return [Subject.of(*image) for image in read_shard(self.folder, name)[0]] if name in self.finished else []

    def morph_imported(self, dataset: Dataset) -> None:
        """Each person is morphed from their first enrolment photo that shows a face."""
        manifest, recogniser = dataset.manifest, self.config.models.recogniser
        photos = manifest[
            (manifest["kind"] == "photo") & (manifest["role"] == "enrolment") & manifest["identity"].notna()
        ]
        found, _ = gather_features(self.pool, self.folder, photos, [recogniser])
        usable = photos[photos["id"].isin(found[recogniser].keys())].drop_duplicates("identity")
        for name in photos["original"][~photos["identity"].isin(usable["identity"])]:
            say(f"{name} is not morphed: it shows no single, upright face.")
        if len(usable) < 2:
            raise SynmorphError(f"{self.folder} has fewer than two people with a usable enrolment photo.")
        subjects = [
            Subject(row, found[LANDMARKS][row.id].reshape(68, 2), found[recogniser][row.id]) for row in rows_of(usable)
        ]
        self.morph(subjects, {})

    def morph(self, subjects: Sequence[Subject], stand_ins: Mapping[str, Sequence[Subject]], *beside: Stage) -> None:
        """`stand_ins` are, by a subject's image id, the images that may be morphed in its place."""
        every = [draw_parents(pair, stand_ins, self.config.seed) for pair in pair_up(subjects, self.config)]
        if not every and self.config.morphs.methods:
            say("There is nothing to morph: no two people share a gender and a split.")
        stages = []
        # The longest shards go first, so that the workers finish together.
        for method in sorted(self.config.morphs.methods, key=lambda name: name != "mipgan"):
            pairs = every[: method_cap(self.config, method, len(subjects), len(every))]
            pairs = self._projected(pairs) if self.config.method(method).needs_latents else pairs
            size = self.config.method(method).batch
            shards = {f"morph-{method}-{at:07d}": (method, pairs[at : at + size]) for at in range(0, len(pairs), size)}
            stages.append(Stage(f"Morphs ({method})", render_morphs, shards, weigh=lambda _, batch: len(batch)))
        self._run(*stages, *beside)

    def _projected(self, pairs: list[Pair]) -> list[Pair]:
        """The pairs with a latent for every photo."""
        photos = {f"projection-{s.row.id}": (s,) for pair in pairs for s in pair if s.latent is None}
        if not photos:
            return pairs
        self._run(Stage("Projecting photos", reconstruct, photos))
        latents = {row.parent_a: found[LATENTS] for name in photos for row, found in read_shard(self.folder, name)[0]}
        return [(replace(a, latent=latents[a.row.id]), replace(b, latent=latents[b.row.id])) for a, b in pairs]

    def _queue_checks(self) -> Iterator[tuple[int, list[Check]]]:
        """Once, before the first real work. The test faces take a generator, which landmark morphs of photos lack."""
        if not self.unchecked:
            return iter(())
        self.unchecked, models, losses = False, self.config.models, self.config.morphs.projection
        optimising = losses.perceptual in self.info.models
        to_check = ModelsToCheck(
            recognisers=[models.recogniser, *[losses.recogniser] * optimising],
            poses=[] if self.info.imported else [models.pose],
            perceptual=[losses.perceptual] * optimising,
        )
        return self.pool.map(check_models, [(models, to_check)])

    def _run(self, *stages: Stage) -> None:
        """All are queued at once, so none of them may need another's images."""
        todo = [[name for name in stage.shards if name not in self.finished] for stage in stages]
        if any(todo):
            _heed(self._queue_checks())
        queued = [
            self.pool.map(job, [(self.config, Shard(self.folder, name, self.info), *shards[name]) for name in names])
            for (_, job, shards, _), names in zip(stages, todo, strict=True)
        ]
        for (title, _, shards, weigh), names, results in zip(stages, todo, queued, strict=True):
            total = sum(weigh(*arguments) for arguments in shards.values())
            with progress(title, total, total - sum(weigh(*shards[name]) for name in names)) as advance:
                for place, _ in results:
                    self.finished.add(names[place])
                    advance(weigh(*shards[names[place]]))


def _mated_stage(kind: MatedKind, subjects: Sequence[Subject]) -> Stage:
    shards = {f"{kind}-{subject.row.identity}": (kind, subject) for subject in subjects}
    return Stage(f"Mated samples ({kind})", render_mated, shards)


def _heed(results: Iterator[tuple[int, list[Check]]]) -> None:
    for check in (check for _, checks in results for check in checks):
        if check.status == "failed":
            raise SynmorphError(
                f"{check.name} does not behave as it should: {check.detail}. "
                "`synmorph doctor` shows every check; --set check_models=false builds all the same."
            )
        if check.status == "warning":
            say(f"Warning for {check.name}: {check.detail}.")
