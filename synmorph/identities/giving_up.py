"""Stop choosing identities when the candidates show that the settings cannot be met."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.identities.attempts import Outcome
from synmorph.identities.base import NO_LATENT, BaseSampler
from synmorph.identities.registry import ADMITTED
from synmorph.identities.separation import UnreachableDiversity
from synmorph.recognition.protocol import distance_matrix

EVIDENCE = 12
"""Settings are called hopeless only after this many candidates."""


class Prospects:
    """It follows the judged outcomes, and raises an error when there is no point in going on."""

    def __init__(self, sampler: BaseSampler, min_distance: float, is_first_cohort: bool) -> None:
        """A later cohort's distance is not questioned, since the first cohort has met it."""
        self._sampler, self._min_distance, self._doubts_distance = sampler, min_distance, is_first_cohort
        self._faces: list[Floats] = []
        self._outcomes = self._admitted = self._misses = 0

    def check(self, outcomes: Iterable[Outcome], rejections: Counter[str]) -> None:
        """Take in a round. `rejections` counts the reasons of this round and all before it."""
        for outcome in outcomes:
            self._outcomes += 1
            if outcome.verdict == ADMITTED:
                self._admitted, self._misses = self._admitted + 1, 0
            elif outcome.neighbours is None:
                self._misses += 1
            if self._doubts_distance and outcome.row and not outcome.moves:
                self._faces.append(outcome.embedding)
        if rejections[NO_LATENT] == self._outcomes >= EVIDENCE:
            raise self._sampler.too_few_latents()
        if self._doubts_distance and len(self._faces) >= EVIDENCE:
            self._doubts_distance = False
            self._check_distance(np.array(self._faces))
        if self._misses >= self._sampler.settings.patience:
            raise self._out_of_patience(rejections)

    def _check_distance(self, faces: Floats) -> None:
        """If most pairs of faces are too close, the chance of admission at least halves with every identity."""
        typical = np.median(distance_matrix(faces, faces)[np.triu_indices(len(faces), 1)])
        settings, recogniser = self._sampler.settings, self._sampler.named.recogniser
        if typical < self._min_distance:
            rule = "min_distance" if self._min_distance == settings.min_distance else "distinct"
            raise UnreachableDiversity(
                f"identities.{rule} asks for {self._min_distance}, which cannot be met: on {recogniser}, two "
                f"faces at identities.truncation {settings.truncation} are typically {typical:.2f} apart. "
                "Loosen the first or raise the second. Thresholds do not carry over between recognisers."
            )

    def _out_of_patience(self, rejections: Counter[str]) -> SynmorphError:
        settings = self._sampler.settings
        reasons = ", ".join(f"{reason} ({times})" for reason, times in rejections.most_common(3))
        return SynmorphError(
            f"Stopped at {self._admitted} identities, after {settings.patience} rejections in a row. The "
            f"commonest were {reasons}. Raise identities.patience to go on, or build into a new folder with a lower "
            f"identities.min_distance ({settings.min_distance}), identities.distinct=false, or looser passport "
            "settings."
        )
