"""Complete what is known of imported files: their people's details, splits and roles."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from synmorph.datasets.importing.sources import NameIndex, Source, extras, text_or_none
from synmorph.datasets.splits import assign_splits
from synmorph.errors import SynmorphError
from synmorph.io import tables
from synmorph.runtime.progress import say
from synmorph.runtime.seeds import derive_rng

_ALIASES = dict.fromkeys(["id", "subject", "person", "name", "face_id"], "identity") | {
    "sex": "gender",
    "face_gender": "gender",
}
_PASSPORT_LIKE = re.compile(r"neutral|enrol|passport|reference|_fa\b", re.IGNORECASE)


def people_of(source: Source) -> list[str]:
    return [name for name in (source.identity, source.identity_b) if name]


def describe_people(sources: Sequence[Source], path: Path) -> dict[str, str]:
    """Copy a table of people onto their photos, and return the splits that it gives."""
    table = tables.read_table(path, ["identity"], aliases=_ALIASES)
    index = NameIndex(name for source in sources for name in people_of(source))
    found = table["identity"].map(index.find)
    if found.isna().all():
        raise SynmorphError(f"No identity in {path} is among the photos', such as {min(index.names, default='')!r}.")
    repeated = found.notna() & found.duplicated() & ~table.duplicated()
    tables.refuse(table, "identity", repeated, "is listed twice. A person has one row, and lies in one split.")
    records = dict(zip(found, text_or_none(table.drop(columns="identity")), strict=False))
    if absent := sorted(index.names - records.keys()):
        say(f"{path} says nothing of {len(absent)} of the people, such as {absent[0]}.")
    for source in sources:
        details = [records.get(name, {}) for name in people_of(source)] or [{}]
        # A morph has only what its parents have in common.
        shared = {key: cell if cell == details[-1].get(key) else None for key, cell in details[0].items()}
        shared.pop("split", None)
        source.gender = shared.pop("gender", None) or source.gender
        source.extra |= extras(shared)
    return {name: split for name in index.names if (split := records.get(name, {}).get("split"))}


def place_in_splits(
    sources: Sequence[Source], given: dict[str, str], dev: float, test: float, seed: int
) -> list[Source]:
    """Give every file a split. Returns the morphs that can have none, because their parents lie in two."""
    splits = dict(given)
    for source in sources:
        for name in people_of(source) if source.split else ():
            if splits.setdefault(name, str(source.split)) != source.split:
                raise SynmorphError(
                    f"The identity {name} lies in two splits, {splits[name]} and {source.split} ({source.file}). "
                    "A person, and every morph of them, must stay in one."
                )
    genders = {name: source.gender for source in reversed(sources) for name in people_of(source)}
    unplaced = defaultdict(list)
    for name in genders.keys() - splits.keys():
        unplaced[genders[name]].append(name)
    for names in unplaced.values():
        splits |= assign_splits(names, dev, test, seed)

    for source in sources:
        homes = {splits[name] for name in people_of(source)}
        if not homes and not source.split:
            draw = derive_rng(seed, "split", source.file.name.encode(errors="replace").decode()).random()
            source.split = "test" if draw < test else "dev" if draw < test + dev else "train"
        elif len(homes) == 1:
            source.split = homes.pop()
    return [source for source in sources if not source.split]


def enrolment_first(sources: Sequence[Source]) -> list[Source]:
    """Bona fide photos before morphs, and among a person's photos the likeliest passport photo first."""

    def rank(source: Source) -> tuple[bool, bool, bool, bool]:
        looks_right = _PASSPORT_LIKE.search(f"{source.file.parent.name}/{source.file.name}")
        return bool(source.method), source.role != "enrolment", source.medium != "digital", not looks_right

    return sorted(sources, key=rank)
