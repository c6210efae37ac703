"""The stages that morph a dataset's pairs, and the one that first finds the latents of imported photos."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from synmorph.arrays import Floats, Image
from synmorph.config.build import Config
from synmorph.datasets.manifest import RECONSTRUCTED, ManifestRow
from synmorph.datasets.shard import Shard
from synmorph.datasets.side_tables import LATENTS
from synmorph.faces.processing import medium_after
from synmorph.identities.pairs import capped
from synmorph.io.folder import Folder
from synmorph.io.settings import flatten
from synmorph.morphing.framing import framed, unframed
from synmorph.morphing.method import MorphMethod, ParentPair
from synmorph.morphing.projection import Projection
from synmorph.pipeline.pairing import MORPH, pairing_settings, pairs_of
from synmorph.pipeline.parents import PROJECTION, StoredParent
from synmorph.pipeline.stage import PlannedShard, ShardedStage, settings_under
from synmorph.pipeline.workspace import Workspace
from synmorph.runtime.executor import Resource
from synmorph.runtime.seeds import derive_seed
from synmorph.toolkit import Toolkit

Made = tuple[ManifestRow, Image, dict[str, Floats]]
"""An image with its row and its entries in the side tables."""
_PROJECTION_SETTINGS = ("morphs.projection_steps", "morphs.projection", "models.generator", "models.directions")


def make_morphs(
    toolkit: Toolkit,
    folder: Folder,
    name: str,
    method: MorphMethod,
    seed: int,
    alpha: float,
    pairs: Sequence[tuple[StoredParent, StoredParent]],
) -> Iterator[Made]:
    if not pairs:  # their people were removed
        return
    distinct = {parent.row.id: parent for pair in pairs for parent in pair}
    stored = parents = {key: parent.read(folder, method.needs_latents) for key, parent in distinct.items()}
    if reframe := method.needs_latents and any(parent.row.kind == "photo" for parent in distinct.values()):
        side = toolkit.generator(method.generator).resolution
        parents = {key: framed(photo, side, photo.latent) for key, photo in stored.items()}

    rows = [_morph_row(name, a.row, b.row) for a, b in pairs]
    parent_pairs = [
        ParentPair(parents[a.row.id], parents[b.row.id], alpha, derive_seed(seed, "morph noise", row.id))
        for (a, b), row in zip(pairs, rows, strict=True)
    ]
    for row, morph in zip(rows, method.morph(toolkit, parent_pairs), strict=True):
        image, background = morph.image, {"a": row.parent_a, "b": row.parent_b, None: None}[morph.background]
        if reframe:  # or its size would give the label away
            image, background = unframed(image, stored[str(row.parent_a)]), row.parent_a
        steps, shape = (
            ", ".join(filter(None, (row.processing, morph.processing))),
            alpha if morph.alpha is None else morph.alpha,
        )
        made = replace(
            row,
            background=background,
            processing=steps or None,
            medium=medium_after(row.medium, steps.split(", ")),
            alpha=shape,
            alpha_texture=shape if morph.alpha_texture is None else morph.alpha_texture,
        )
        yield made, image, {} if morph.latent is None else {LATENTS: morph.latent}


def render_morphs(toolkit: Toolkit, shard: Shard, *arguments: Any) -> None:
    for made in make_morphs(toolkit, shard.folder, *arguments):
        shard.add(*made)
    shard.commit()


class Morphs(ShardedStage):
    job = staticmethod(render_morphs)

    def __init__(self, config: Config, imported: bool, method: str) -> None:
        super().__init__(config, imported)
        self.method_name, self.method = method, config.method(method)
        self.name, self.title, self.resource = f"{MORPH}{method}", f"Morphs ({method})", self.method.resource

    @property
    def settings(self) -> dict[str, Any]:
        name, shared = self.method_name, ["morphs.alpha"]
        shared += _PROJECTION_SETTINGS if self.imported and self.method.needs_latents else ()
        own = flatten(
            self.method.settings.model_dump(mode="json"),
            f"morphs.{name}." if self.method.has_own_section else "morphs.",
        )
        cap = {f"morphs.caps.{name}": self.config.morphs.caps.get(name)}
        return pairing_settings(self.config, self.imported) | settings_under(self.config, *shared) | dict(own) | cap

    def plan(self, work: Workspace) -> Iterator[PlannedShard]:
        table, size = pairs_of(work, self.config), self.method.batch
        for cohort, (people, pairs) in enumerate(table.cohorts):
            parents = table.parents(cohort)[: capped(self.config.morphs.caps.get(self.method_name), people, pairs)]
            prefix = f"{self.name}-{cohort:03d}" if cohort else self.name
            for at in range(0, len(parents), size):
                batch = parents[at : at + size]
                yield PlannedShard(f"{prefix}-{at:07d}", [key for pair in batch for key in pair], len(batch))

    def arguments(self, work: Workspace, shards: Sequence[PlannedShard]) -> Iterator[tuple[Any, ...]]:
        parents = stored_parents(work, {key for planned in shards for key in planned.inputs}, self.method.needs_latents)
        # A shard whose record was lost is planned again, and must not replace the images that it made.
        unsure = None in work.contents.stage_settings().get(self.name, ())
        made = {key for _, ids in work.contents.shards(self.name) for key in ids} if unsure else set()
        for planned in shards:
            pairs = [
                (parents[a], parents[b])
                for a, b in zip(planned.inputs[::2], planned.inputs[1::2], strict=True)
                if a in parents and b in parents
                if (key := _morph_id(self.method_name, a, b)) not in made and not work.info.is_removed(key)
            ]
            yield self.method_name, self.method, self.config.seed, self.config.morphs.alpha, pairs


def make_reconstruction(
    toolkit: Toolkit, folder: Folder, projection: Projection, seed: int, parent: StoredParent
) -> Made:
    """Project a photo, unless its latent is known. Its rendering is a control: generated, but no morph."""
    photo = parent.read(folder, with_latent=False)
    latent = projection.project(toolkit, [photo])[0].latent if parent.latent is None else parent.latent
    assert latent is not None
    key = f"{parent.row.id}-{RECONSTRUCTED}"
    details = {name: value for name, value in parent.row.extra.items() if not name.startswith("original")}
    row = replace(parent.row, id=key, extra=details, kind="control", processing=RECONSTRUCTED, parent_a=parent.row.id)
    [image] = toolkit.generator(projection.named.generator).render(latent[None], [derive_seed(seed, key)])
    return row, unframed(image, photo), {LATENTS: latent}


def render_reconstruction(toolkit: Toolkit, shard: Shard, *arguments: Any) -> None:
    shard.add(*make_reconstruction(toolkit, shard.folder, *arguments))
    shard.commit()


class Projections(ShardedStage):
    name, title, resource = PROJECTION, "Projecting photos", Resource.GPU
    job = staticmethod(render_reconstruction)

    @property
    def settings(self) -> dict[str, Any]:
        return settings_under(self.config, "seed", *_PROJECTION_SETTINGS)

    def plan(self, work: Workspace) -> list[PlannedShard]:
        stages = [Morphs(self.config, self.imported, name) for name in self.config.morphs.methods]
        waiting = (
            planned
            for stage in stages
            if stage.method.needs_latents
            for planned in stage.plan(work)
            if planned.name not in work.contents.inputs
        )
        photos = stored_parents(work, {key for planned in waiting for key in planned.inputs}, needs_latents=True)
        return [PlannedShard(f"{PROJECTION}-{key}", [key]) for key in sorted(photos)]

    def arguments(self, work: Workspace, shards: Sequence[PlannedShard]) -> Iterator[tuple[Any, ...]]:
        photos = stored_parents(work, {planned.inputs[0] for planned in shards}, needs_latents=True)
        return ((self.config.projection, self.config.seed, photos[planned.inputs[0]]) for planned in shards)


def stored_parents(work: Workspace, ids: set[str | None], needs_latents: bool) -> dict[str, StoredParent]:
    """Return those of these images that the dataset still holds, and that can be morphed."""
    if needs_latents:  # a photo's latent goes with its reconstruction
        ids = {key for key in ids if not work.info.is_removed(f"{key}-{RECONSTRUCTED}")}
    subjects = (subject for subject in work.subjects if subject.row.id in ids)
    parents = {one.row.id: StoredParent(one.row, one.landmarks, one.latent) for one in subjects}
    others = work.rows(ids - parents.keys()) if ids - {None, *parents} else {}
    return parents | {key: StoredParent(row) for key, row in others.items() if row.kind != "photo"}


def _morph_id(method: str, a: str, b: str) -> str:
    return f"{method}-{a}+{b}"


def _morph_row(method: str, a: ManifestRow, b: ManifestRow) -> ManifestRow:
    return replace(
        a,
        id=_morph_id(method, a.id, b.id),
        label="morph",
        kind="morph",
        role="enrolment",
        identity_b=b.identity,
        gender=a.gender if a.gender == b.gender else None,
        method=method,
        parent_a=a.id,
        parent_b=b.id,
        edits=None,
        extra={name: value if value == b.extra.get(name) else None for name, value in a.extra.items()},
    )
