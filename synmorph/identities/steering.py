"""Move a candidate into a gap between the identities so far, so that few renders are wasted as a set fills up.

As in Synthetics DisCo (Geissbuhler et al., ICML 2025), identities repel by gradients through the generator. Here only
the newcomer moves, and only until it has room.
"""

import numpy as np
import torch
from torch import Tensor

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.datasets.side_tables import LATENTS
from synmorph.generators.generator import resize
from synmorph.generators.sketch import SIDE
from synmorph.identities.inspection import Sample
from synmorph.identities.separation import KnownFaces, UnreachableDiversity
from synmorph.morphing.losses import crop, placement
from synmorph.recognition.network import RecognitionNetwork
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import Models, Toolkit

STEPS = 4
LONGEST_STEP = 2.5  # in the metric of `_freedom`
SOFTNESS = 0.03  # neighbours this much less similar than the nearest push 1/e as hard
MARGIN = 0.025  # of similarity, since a sketch promises more than its render keeps. More blurs the face.


def steer(toolkit: Toolkit, config: Config, sample: Sample, seed: int, known: KnownFaces | None) -> Floats:
    """A latent near the sample's, whose face looks straight ahead and is further from the known, if one is given."""
    latent = _repel(toolkit, config, sample, seed, known) if known else sample.vectors[LATENTS]
    directions, pose = toolkit.directions(config.models), toolkit.pose(config.models.pose)(sample.image, sample.face)
    foreseen, slack = directions.predict(latent), config.passport.max_angle / 2
    angles = {"yaw": pose.yaw, "pitch": pose.pitch}
    return directions.edit(latent, {name: foreseen[name] - seen for name, seen in angles.items() if abs(seen) > slack})


def _repel(toolkit: Toolkit, config: Config, sample: Sample, seed: int, known: KnownFaces) -> Floats:
    """Gauss-Newton steps on the nearest neighbours' similarity, which leave the attributes as they are."""
    generator, recogniser = toolkit.generator(config.models.generator), toolkit.recogniser(config.models.recogniser)
    if not isinstance(recogniser, RecognitionNetwork):
        raise UnreachableDiversity(
            f"Steering needs gradients, and {config.models.recogniser} gives none. Set identities.steering=0."
        )
    freedom, others = toolkit.once(_freedom, toolkit, config.models), generator.tensor(known.embeddings)
    place = placement(recogniser, sample.image, sample.face, SIDE)[None]
    limit = 1 - known.min_distance - MARGIN

    w = generator.tensor(sample.vectors[LATENTS][None]).requires_grad_()
    rendered = resize(recogniser.batch([sample.image]), SIDE) / 127.5 - 1
    image, sketch = generator.face_and_sketch(w, generator.noise([seed]), rendered)
    exposure = crop(rendered + 1, place, recogniser.size)
    for step in range(STEPS):
        face = _exposed_like(crop((sketch(w) if step else image) + 1, place, recogniser.size), exposure)
        similarities = others @ torch.nn.functional.normalize(recogniser(face * 127.5))[0]
        if (excess := similarities.max().item() - limit) <= 0:
            break
        [push] = torch.autograd.grad(SOFTNESS * (similarities / SOFTNESS).logsumexp(0), w)
        move = push @ freedom
        slope = (move * push).sum().sqrt().clamp(min=1e-6)
        w = (w.detach() - move / slope * ((excess + MARGIN) / slope).clamp(max=LONGEST_STEP)).requires_grad_()
    return w.detach()[0].cpu().numpy()


def _exposed_like(image: Tensor, reference: Tensor) -> Tensor:
    """A washed-out face resembles nobody. Undoing any change of exposure takes away the reward for it."""
    (spread, mean), (wanted_spread, wanted_mean) = (torch.std_mean(x, (2, 3), keepdim=True) for x in (image, reference))
    return (image - mean) / spread * wanted_spread + wanted_mean


def _freedom(toolkit: Toolkit, models: Models) -> Tensor:
    """(512, 512): how latents vary among faces with the same attributes. Steps follow it, and so stay among faces."""
    generator, normals = toolkit.generator(models.generator), toolkit.directions(models).normals
    variances, axes = np.linalg.eigh(np.cov(generator.sample(derive_rng("freedom"), 4096).T))
    # Its square root: the largest components change the photo's focus and light as much as the person.
    covariance = axes * np.sqrt(variances.clip(0)) @ axes.T
    spread = covariance @ normals.T
    return generator.tensor(covariance - spread @ np.linalg.pinv(normals @ spread) @ spread.T)
