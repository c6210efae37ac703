"""Controls: bona fide images that were processed as a morph might be, so that processing does not mean morphing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from synmorph.arrays import Image
from synmorph.datasets.manifest import ManifestRow
from synmorph.faces.processing import FINISHES, medium_after
from synmorph.runtime.seeds import derive_rng


def make_controls(
    seed: int, count: int, enrolled: Sequence[ManifestRow], read: Callable[[ManifestRow], Image]
) -> Iterator[tuple[ManifestRow, Image]]:
    """Process one identity's enrolment images in turn. The first of them is its base."""
    rng = derive_rng(seed, "controls", enrolled[0].id)
    originals, finishes = rng.permutation(len(enrolled)), rng.permutation(list(FINISHES)).tolist()
    for number in range(count):
        original, finish = enrolled[originals[number % len(originals)]], finishes[number % len(finishes)]
        key, medium = f"{original.identity}-control{number:02d}", medium_after(original.medium, [finish])
        row = replace(original, id=key, kind="control", processing=finish, medium=medium, parent_a=original.id)
        yield row, FINISHES[finish](read(original), rng)
