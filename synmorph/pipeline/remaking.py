"""Make one stored image again, by the same code that made it. Workers run these for `repair`."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from synmorph.arrays import Floats, Image
from synmorph.config.build import Config
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import RECONSTRUCTED, ManifestRow
from synmorph.datasets.shard import Shard
from synmorph.datasets.side_tables import LATENTS
from synmorph.errors import SynmorphError
from synmorph.identities.base import Candidate
from synmorph.identities.controls import make_controls
from synmorph.identities.inspection import measure_sample, render_samples
from synmorph.identities.mated import MatedSampler, render_mated
from synmorph.identities.subject import Subject
from synmorph.io.folder import Folder
from synmorph.pipeline.parents import StoredParent, read_row
from synmorph.pipeline.stages.morphs import make_morphs, make_reconstruction
from synmorph.toolkit import Toolkit

Vectors = dict[str, Floats]


@dataclass(frozen=True)
class Order:
    """One row to work on, with what is known of it."""

    row: ManifestRow
    config: Config
    encoder: Callable[[Image], bytes]
    image_is_lost: bool
    latent: Floats | None = None
    parents: Sequence[StoredParent] = ()


def remake(toolkit: Toolkit, folder: Folder, order: Order) -> tuple[str, Vectors] | str:
    """Write the image if it is lost. Return its hash and its entries in the side tables, or why they cannot be had."""
    row = order.row
    try:
        if row.kind == "morph":
            image, vectors = _morph(toolkit, folder, order)
        elif row.processing == RECONSTRUCTED:
            photo = order.parents[0]._replace(latent=order.latent)
            _, image, vectors = make_reconstruction(toolkit, folder, order.config.projection, order.config.seed, photo)
        elif row.kind == "control":
            image, vectors = _control(folder, order), {}
        else:
            image, vectors = _sample(toolkit, folder, order)
    except SynmorphError as error:
        return str(error)
    if not order.image_is_lost:
        return row.sha256, vectors
    folder.write(row.path, png := order.encoder(image))
    return hashlib.sha256(png).hexdigest(), vectors


def mated_latents(toolkit: Toolkit, sampler: MatedSampler, subject: Subject) -> dict[tuple[str, str | None], Floats]:
    """Draw a person's samples of one kind again, and return each latent by its image's id and edits."""
    shard = _Unwritten(Folder("."), "", DatasetInfo())
    render_mated(toolkit, shard, sampler, subject)
    return {(row.id, row.edits): shard.vectors[LATENTS][row.id] for row in shard.rows}


class _Unwritten(Shard):
    def add(self, row: ManifestRow, image: Image, vectors: Mapping[str, Floats]) -> None:
        self.include(row, vectors)

    def commit(self, under: str = "") -> None:
        pass


def _sample(toolkit: Toolkit, folder: Folder, order: Order) -> tuple[Image, Vectors]:
    """Render a base or a mated sample from its latent."""
    row, config, models = order.row, order.config, toolkit.face_models(order.config.models)
    if not order.image_is_lost:
        image = read_row(folder, row)
    elif order.latent is None:
        raise SynmorphError("its latent is lost too")
    else:
        if row.kind == "base":
            seed = config.base_sampler.noise_seed(Candidate.of(str(row.identity)))
        else:
            number = int(row.id.rpartition(row.kind)[2])
            seed = config.mated_sampler(row.kind).noise_seed(f"{row.identity}-base", number)  # type: ignore[arg-type]
        [image] = render_samples(models, order.latent[None], [seed], [seed] if row.processing == "gate" else [])
    return image, measure_sample(models, image)


def _control(folder: Folder, order: Order) -> Image:
    """A control's random draws depend on how many enrolment images its person had then, so each number is tried."""
    row, config, original = order.row, order.config, order.parents[0].row
    number, pixels, found = int(row.id.rpartition("control")[2]), read_row(folder, original), []
    for count in range(config.mated.ifgs.count + 1, 0, -1):
        enrolled = [replace(original, id=f"{row.identity}-base")] * count
        [(made, image)] = islice(make_controls(config.seed, number + 1, enrolled, lambda _: pixels), number, None)
        if made.processing == row.processing:
            if hashlib.sha256(order.encoder(image)).hexdigest() == row.sha256:
                return image
            found.append(image)
    if not found:
        raise SynmorphError("this release does not draw its processing")
    return found[0]


def _morph(toolkit: Toolkit, folder: Folder, order: Order) -> tuple[Image, Vectors]:
    config, name, (a, b) = order.config, str(order.row.method), order.parents
    method = config.method(name)
    if any(one.landmarks is None or (method.needs_latents and one.latent is None) for one in (a, b)):
        raise SynmorphError("a parent's landmarks or latent are lost")
    [(_, image, vectors)] = make_morphs(toolkit, folder, name, method, config.seed, config.morphs.alpha, [(a, b)])
    return image, vectors
