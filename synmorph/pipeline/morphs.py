"""Write morphs of a dataset's subjects, and reconstructions of its photos, as shards."""

from collections.abc import Sequence
from dataclasses import replace

from synmorph.config.build import Config
from synmorph.datasets.dataset import read_image
from synmorph.datasets.manifest import RECONSTRUCTED, ManifestRow
from synmorph.datasets.shard import Shard
from synmorph.datasets.side_tables import LATENTS
from synmorph.faces.face import Face, FaceImage
from synmorph.identities.pairs import Pair
from synmorph.identities.subject import Subject
from synmorph.io.folder import Folder
from synmorph.morphing.framing import framed, unframed
from synmorph.morphing.method import ParentPair
from synmorph.runtime.seeds import derive_seed
from synmorph.toolkit import Toolkit


def render_morphs(toolkit: Toolkit, config: Config, shard: Shard, method: str, pairs: Sequence[Pair]) -> None:
    subjects = {subject.row.id: subject for pair in pairs for subject in pair}
    stored = parents = {key: _parent(shard.folder, subject) for key, subject in subjects.items()}
    if reframe := config.method(method).needs_latents and pairs[0][0].row.kind == "photo":
        side = toolkit.generator(config.models.generator).resolution
        parents = {key: framed(photo, side, photo.latent) for key, photo in stored.items()}

    alpha = config.morphs.alpha
    rows = [_morph_row(method, a.row, b.row) for a, b in pairs]
    parent_pairs = [
        ParentPair(parents[a.row.id], parents[b.row.id], alpha, derive_seed(config.seed, "morph noise", row.id))
        for (a, b), row in zip(pairs, rows, strict=True)
    ]
    for row, morph in zip(rows, config.method(method).morph(toolkit, parent_pairs), strict=True):
        image, background = morph.image, {"a": row.parent_a, "b": row.parent_b, None: None}[morph.background]
        if reframe:  # or its size would give the label away
            image, background = unframed(image, stored[str(row.parent_a)]), row.parent_a
        steps = ", ".join(filter(None, (row.processing, morph.processing))) or None
        made = replace(row, background=background, processing=steps, alpha=morph.alpha or alpha)
        shard.add(made, image, {} if morph.latent is None else {LATENTS: morph.latent})
    shard.commit()


def reconstruct(toolkit: Toolkit, config: Config, shard: Shard, subject: Subject) -> None:
    """Project a photo. What the generator makes of it is kept as a control: a generated face, but no morph."""
    photo = _parent(shard.folder, subject)
    latent = config.projection.project(toolkit, [photo])[0].latent
    assert latent is not None
    row = replace(
        subject.row,
        id=f"{subject.row.id}-{RECONSTRUCTED}",
        kind="control",
        processing=RECONSTRUCTED,
        parent_a=subject.row.id,
    )
    [image] = toolkit.generator(config.models.generator).render(latent[None], [derive_seed(config.seed, row.id)])
    shard.add(row, unframed(image, photo), {LATENTS: latent})
    shard.commit()


def _parent(folder: Folder, subject: Subject) -> FaceImage:
    return FaceImage(read_image(folder, subject.row.path), Face(subject.landmarks.astype(float)), subject.latent)


def _morph_row(method: str, a: ManifestRow, b: ManifestRow) -> ManifestRow:
    return replace(
        a,
        id=f"{method}-{a.id}+{b.id}",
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
