"""What a config will make and which models it takes, known without running any."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow.compute as pc

from synmorph.config.build import Config
from synmorph.datasets.contents import Contents
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.splits import gender_quotas, split_sizes
from synmorph.faces import locator
from synmorph.faces.pose import POSE_ESTIMATORS
from synmorph.generators.catalogue import GENERATORS
from synmorph.identities.pairs import capped, pair_count
from synmorph.recognition.catalogue import recogniser_models

Until = Literal["identities", "mated"]
BYTES_PER_IMAGE = {False: 3_150_000, True: 1_500_000}  # at 1024 px, by whether it is compressed


@dataclass(frozen=True)
class Plan:
    """Mated samples are upper bounds: a few are rejected."""

    identities: int
    splits: dict[str, int]
    mated: dict[str, int]
    controls: int
    pairs: int
    morphs: dict[str, int]

    @property
    def images(self) -> int:
        return self.identities + sum(self.mated.values()) + self.controls + sum(self.morphs.values())


def plan(config: Config, until: Until | None = None) -> Plan:
    people = config.identities
    groups = [split_sizes(quota, people.dev, people.test) for quota in gender_quotas(people.count).values()]
    pairs = planned_pairs(config, [group for sizes in groups for group in sizes.items()])
    kinds = () if until == "identities" else config.mated.kinds
    return Plan(
        identities=people.count,
        splits={split: sum(sizes[split] for sizes in groups) for split in groups[0]},
        mated={kind: people.count * getattr(config.mated, kind).count for kind in kinds},
        controls=0 if until else people.count * config.controls,
        pairs=pairs,
        morphs={
            name: capped(config.morphs.caps.get(name), people.count, pairs)
            for name in ([] if until else config.morphs.methods)
        },
    )


def plan_for(config: Config, contents: Contents, info: DatasetInfo, until: Until | None = None) -> Plan:
    """Plan a build in a folder, which may hold imported people."""
    if not info.imported:
        return plan(config, until)
    photos = contents.select(pc.field("kind") == "photo", ["kind", "identity", "split", "gender"]).to_pandas()
    people = photos.dropna(subset="identity").drop_duplicates("identity")
    sizes = people.value_counts(["split", "gender"], dropna=False)
    pairs = planned_pairs(config, [(split, size) for (split, _), size in sizes.items()])
    morphs = {name: capped(config.morphs.caps.get(name), len(people), pairs) for name in config.morphs.methods}
    return Plan(len(people), people["split"].value_counts().to_dict(), {}, 0, pairs, morphs)


def bytes_per_image(contents: Contents, info: DatasetInfo) -> int:
    """Estimate the length of a file. A morph of imported photos is as large as they are."""
    sizes = contents.select(columns=["width", "height"]) if info.imported else None
    pixels = pc.mean(pc.multiply(sizes["width"], sizes["height"])).as_py() if sizes else None
    return round(BYTES_PER_IMAGE[info.compressed] * (pixels or 1024**2) / 1024**2)


def planned_pairs(config: Config, groups: Sequence[tuple[str, int]]) -> int:
    """`groups` holds the split and the size of each set of people who may be paired."""
    settings = config.pairs
    if settings.listed:
        return len(set(settings.listed))
    if settings.most_similar:
        return min(settings.most_similar, sum(pair_count(size, None) for _, size in groups))
    return sum(pair_count(size, getattr(settings, split)) for split, size in groups)


def required_models(config: Config, generating: bool = True) -> list[str]:
    """Name the store's files for a build. Without `generating`, it only pairs and morphs imported people."""
    names = [*recogniser_models(config.models.recogniser), *locator.MODELS]
    for method in config.morphs.methods:
        names += config.method(method).models if generating else config.photo_morpher(method).models
    if generating:
        names += [*GENERATORS[config.models.generator].models, *POSE_ESTIMATORS[config.models.pose].models]
    return list(dict.fromkeys(names))
