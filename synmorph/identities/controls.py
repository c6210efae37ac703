"""Controls: bona fide images that went through what morphs go through afterwards, and show what is not a morph."""

from collections.abc import Sequence
from dataclasses import replace

from synmorph.config.build import Config
from synmorph.datasets.dataset import read_image
from synmorph.datasets.shard import Shard
from synmorph.faces.processing import FINISHES
from synmorph.identities.subject import Subject
from synmorph.runtime.seeds import derive_rng
from synmorph.toolkit import Toolkit


def render_controls(toolkit: Toolkit, config: Config, shard: Shard, enrolled: Sequence[Subject]) -> None:
    """From one identity's enrolment images, in turn."""
    rng = derive_rng(config.seed, "controls", enrolled[0].row.id)
    originals, finishes = rng.permutation(len(enrolled)), rng.permutation(list(FINISHES)).tolist()
    for number in range(config.controls):
        original, finish = enrolled[originals[number % len(originals)]].row, finishes[number % len(finishes)]
        key = f"{original.identity}-control{number:02d}"
        row = replace(original, id=key, kind="control", processing=finish, parent_a=original.id)
        shard.add(row, FINISHES[finish](read_image(shard.folder, original.path), rng), {})
    shard.commit()
