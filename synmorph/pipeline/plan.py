"""What a config will make and which models it takes, known without running any."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from synmorph.config.build import Config
from synmorph.datasets.splits import gender_quotas, split_sizes
from synmorph.faces import locator
from synmorph.faces.pose import POSE_ESTIMATORS
from synmorph.generators.catalogue import GENERATORS
from synmorph.identities.pairs import method_cap, pair_count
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
            name: method_cap(config, name, people.count, pairs) for name in ([] if until else config.morphs.methods)
        },
    )


def plan_imported(config: Config, manifest: pd.DataFrame) -> Plan:
    people = manifest[manifest["kind"] == "photo"].dropna(subset="identity").drop_duplicates("identity")
    sizes = people.value_counts(["split", "gender"], dropna=False)
    pairs = planned_pairs(config, [(split, size) for (split, _), size in sizes.items()])
    morphs = {name: method_cap(config, name, len(people), pairs) for name in config.morphs.methods}
    return Plan(len(people), people["split"].value_counts().to_dict(), {}, 0, pairs, morphs)


def planned_pairs(config: Config, groups: Sequence[tuple[str, int]]) -> int:
    """`groups` holds the split and the size of each set of people who may be paired."""
    settings = config.pairs
    if settings.listed:
        return len(set(settings.listed))
    if settings.most_similar:
        return min(settings.most_similar, sum(pair_count(size, None) for _, size in groups))
    return sum(pair_count(size, getattr(settings, split)) for split, size in groups)


def required_models(config: Config, generating: bool = True) -> list[str]:
    """The store's files for a build; without `generating`, for one that only pairs and morphs imported people."""
    names = [*recogniser_models(config.models.recogniser), *locator.MODELS]
    for method in config.morphs.methods:
        names += config.method(method).models if generating else config.photo_morpher(method).models
    if generating:
        names += [*GENERATORS[config.models.generator].models, *POSE_ESTIMATORS[config.models.pose].models]
    return list(dict.fromkeys(names))
