"""How long a build will take, from a short timed sample of each stage."""

import time
from collections.abc import Callable

from synmorph.config.build import Config
from synmorph.faces.face import FaceImage
from synmorph.identities.base import Candidate
from synmorph.identities.inspection import inspect
from synmorph.io.png import encode_png
from synmorph.morphing.method import MorphMethod, ParentPair
from synmorph.pipeline.plan import Plan
from synmorph.toolkit import Toolkit

RENDERS = {"base": 4.5, "ifgs": 1.3, "ifgd": 1.2, "frpca": 1.3}
"""For each image kept, about as in a `standard` build. Bases cost more as a set grows."""


def worker_seconds(toolkit: Toolkit, config: Config, plan: Plan) -> float:
    """On one worker, without the time that storage takes."""
    models = toolkit.face_models(config.models)
    latents = config.base_sampler.examples(models, [Candidate("female", number) for number in range(2)])
    images = toolkit.generator(config.models.generator).render(latents, [0, 1])
    a, b = (FaceImage(image, toolkit.face_locator.find(image), w) for image, w in zip(images, latents, strict=True))
    encode = _seconds(lambda: encode_png(a.image, None, config.compress))
    render = _seconds(lambda: inspect(models, latents, [0, 1], config.passport)) / len(latents)
    total = render * sum(RENDERS[kind] * count for kind, count in ({"base": plan.identities} | plan.mated).items())

    def time_one(method: MorphMethod) -> float:
        return _seconds(lambda: method.morph(toolkit, [ParentPair(a, b, 0.5)]))

    total += sum(count * config.method(name).seconds(time_one) for name, count in plan.morphs.items())
    return total + plan.images * encode


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call loads models and plans kernels
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
