"""Move a candidate into a gap between the identities so far, so that few renders are wasted as a set fills up.

As in Synthetics DisCo (Geissbuhler et al., ICML 2025), identities repel each other by gradients through the generator.
Here only the candidate moves, and only until it is far enough from its neighbours.
"""

import functools

import numpy as np
import torch
from torch import Tensor

from synmorph.arrays import Floats
from synmorph.datasets.side_tables import LATENTS
from synmorph.generators.generator import resize
from synmorph.generators.sketch import SIDE
from synmorph.identities.inspection import Sample
from synmorph.identities.separation import KnownFaces
from synmorph.morphing.losses import crop, placement
from synmorph.recognition.network import RecognitionNetwork
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import FaceModels

STEPS = 4
LONGEST_STEP = 2.5  # in the metric of `_step_covariance`
SOFTNESS = 0.03  # neighbours this much less similar than the nearest push 1/e as hard
MARGIN = 0.025  # extra distance, since the full render ends up nearer than its sketch. More would blur the face.


def steer(models: FaceModels, sample: Sample, seed: int, max_angle: float, known: KnownFaces | None) -> Floats:
    """Return a latent near the sample's, whose face looks straight ahead and is further from any `known` faces."""
    latent = _repel(models, sample, seed, known) if known else sample.vectors[LATENTS]
    pose, foreseen = models.pose(sample.image, sample.face), models.directions.predict(latent)
    angles = {"yaw": pose.yaw, "pitch": pose.pitch}
    targets = {name: foreseen[name] - seen for name, seen in angles.items() if abs(seen) > max_angle / 2}
    return models.directions.edit(latent, targets)


def _repel(models: FaceModels, sample: Sample, seed: int, known: KnownFaces) -> Floats:
    """Take Gauss-Newton steps on the nearest neighbours' similarity, which leave the attributes as they are."""
    generator, recogniser = models.generator, models.recogniser
    assert isinstance(recogniser, RecognitionNetwork), "the build checks this before it starts"
    covariance, others = _step_covariance(models), generator.tensor(known.embeddings)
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
        move = push @ covariance
        slope = (move * push).sum().sqrt().clamp(min=1e-6)
        w = (w.detach() - move / slope * ((excess + MARGIN) / slope).clamp(max=LONGEST_STEP)).requires_grad_()
    return w.detach()[0].cpu().numpy()


def _exposed_like(image: Tensor, reference: Tensor) -> Tensor:
    """Give the image the reference's exposure. Otherwise steering would wash the face out, which lowers similarity."""
    (spread, mean), (wanted_spread, wanted_mean) = (torch.std_mean(x, (2, 3), keepdim=True) for x in (image, reference))
    return (image - mean) / spread * wanted_spread + wanted_mean


@functools.lru_cache(1)
def _step_covariance(models: FaceModels) -> Tensor:
    """Return how latents vary among faces with the same attributes. Steps that follow it give plausible faces."""
    generator, normals = models.generator, models.directions.normals
    variances, axes = np.linalg.eigh(np.cov(generator.sample(derive_rng("freedom"), 4096).T))
    # The square root damps the largest components, which change the photo's focus and light as much as the person.
    covariance = axes * np.sqrt(variances.clip(0)) @ axes.T
    spread = covariance @ normals.T
    return generator.tensor(covariance - spread @ np.linalg.pinv(normals @ spread) @ spread.T)
