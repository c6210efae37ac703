"""Landmark morphs that are each made another way, so that a detector learns morphing and not one tool."""

from collections.abc import Sequence
from dataclasses import replace

from synmorph.faces.processing import FINISHES
from synmorph.morphing.method import Morph, MorphMethod, ParentPair
from synmorph.morphing.methods.opencv import dissolve
from synmorph.morphing.methods.ubo import splice
from synmorph.morphing.warp import Overlay
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import Toolkit

SPREAD = 0.15  # of alpha, and of the texture's share around the shape's
FINISHED = 3 / 8  # as large a share as controls have among the bona fides of a `standard` dataset


class Varied(MorphMethod):
    def morph(self, toolkit: Toolkit, pairs: Sequence[ParentPair]) -> list[Morph]:
        return [_morph(pair) for pair in pairs]


def _morph(pair: ParentPair) -> Morph:
    rng = derive_rng(pair.seed, "varied")
    spread = min(SPREAD, pair.alpha, 1 - pair.alpha)
    pair = replace(pair, alpha=round(pair.alpha + rng.uniform(-spread, spread), 2))
    overlay = Overlay.of(pair)
    texture = overlay.share * (1 + rng.uniform(-SPREAD, 2 * SPREAD))
    steps = [str(rng.choice(["spliced", "dissolved"]))]
    image = splice(overlay, texture) if steps == ["spliced"] else dissolve(overlay, texture, keep_backdrop=True)
    if rng.random() < FINISHED:
        steps.append(str(rng.choice(list(FINISHES))))
        image = FINISHES[steps[-1]](image, rng)
    return Morph(
        image, pair.host, alpha=pair.alpha, alpha_texture=pair.share_of_b(texture), processing=", ".join(steps)
    )
