"""Complete what is known of the people in imported photos: their one name, their details, and their photos' roles."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from synmorph.datasets.importing import vocabulary
from synmorph.datasets.importing.sources import NameIndex, Source, name_key
from synmorph.errors import SynmorphError
from synmorph.io import tables
from synmorph.runtime.progress import say

_ALIASES = dict.fromkeys(["id", "subject", "person", "name", "face_id"], "identity") | {
    "sex": "gender",
    "face_gender": "gender",
}
_PASSPORT_LIKE = re.compile(r"neutral|enrol|passport|reference|_fa\b", re.IGNORECASE)


def unify_names(sources: Sequence[Source], stored: Collection[str], by_folder: bool) -> None:
    """Give one name to a person who is spelled in several ways, such as `1` and `001`. A `stored` spelling wins.

    With `by_folder`, two folders that lie side by side stay two people, however alike their names are.
    """
    names = {name for source in sources for name in source.people}
    if by_folder:
        index = NameIndex(name for name in stored if name not in names)
        chosen = {name: name if name in stored else index.find(name) or name for name in names}
    else:
        # The longest spelling is the one that no spreadsheet has shortened, unless it is a float such as 1.0.
        ranked = sorted({*names, *stored}, key=lambda name: (name in stored, not name.endswith(".0"), len(name), name))
        best = {name_key(name): name for name in ranked}
        chosen = {name: name if name in stored else best[name_key(name)] for name in names}
    for source in sources:
        source.identity, source.identity_b = (name and chosen[name] for name in (source.identity, source.identity_b))


def link_parents(sources: Sequence[Source]) -> None:
    """Give each morph the people of its parent photos, and refuse a morph that is said to show others."""
    by_file, unlisted = {source.file: source for source in reversed(sources)}, []
    for morph in (source for source in sources if source.method):
        unlisted += [file for file in (morph.parent_a, morph.parent_b) if file and file not in by_file]
        a, b = (by_file[file].identity if file in by_file else None for file in (morph.parent_a, morph.parent_b))
        if (a and a == morph.identity_b) or (b and b == morph.identity):  # the table lists them the other way round
            morph.parent_a, morph.parent_b, a, b = morph.parent_b, morph.parent_a, b, a
        for said, shown in ((morph.identity, a), (morph.identity_b, b)):
            if said and shown and said != shown:
                raise SynmorphError(
                    f"{morph.file} is said to be a morph of {said}, but its parent photo shows {shown}."
                )
        morph.identity, morph.identity_b = morph.identity or a, morph.identity_b or b
    if unlisted:
        say(f"{len(unlisted)} parent photos, such as {unlisted[0]}, have no row of their own, so they are not linked.")


def refuse_morphs_of_one(sources: Sequence[Source]) -> None:
    for source in sources:
        if source.identity and source.identity == source.identity_b:
            raise SynmorphError(f"{source.file} is said to be a morph of {source.identity} with the same person.")


def describe_people(sources: Sequence[Source], path: Path) -> dict[str, str]:
    """Copy a table of people onto their photos, and return the splits that it gives."""
    table = tables.read_table(path, ["identity"], aliases=_ALIASES)
    index = NameIndex(name for source in sources for name in source.people)
    found = table["identity"].map(index.find)
    if found.isna().all():
        example = f", such as {min(index.names)!r}" if index.names else ", since the folders name nobody"
        raise SynmorphError(f"No identity in {path} is among the photos'{example}.")
    repeated = found.notna() & found.duplicated() & ~table.assign(identity=found).duplicated()
    tables.refuse(table, "identity", repeated, "is listed twice. A person has one row, and lies in one split.")
    if "label" in table:
        is_morph = table["label"].str.lower().map(tables.LABELS) == "morph"
        tables.refuse(table, "label", is_morph & found.notna(), "cannot be a person's. List morphs with --table.")
    records = dict(zip(found, vocabulary.to_records(table.drop(columns="identity")), strict=False))
    if absent := sorted(index.names - records.keys()):
        say(f"{path} says nothing of {len(absent)} of the people, such as {absent[0]}.")
    for source in sources:
        details = [records.get(name, {}) for name in source.people] or [{}]
        # A morph has only what its parents have in common.
        shared = {key: cell if cell == details[-1].get(key) else None for key, cell in details[0].items()}
        shared.pop("split", None)
        source.gender = shared.pop("gender", None) or source.gender
        source.extra |= vocabulary.extras(shared)
    return {name: split for name in index.names if (split := records.get(name, {}).get("split"))}


def enrolment_first(sources: Sequence[Source]) -> list[Source]:
    """Order bona fide photos before morphs, and among a person's photos put the likeliest passport photo first."""

    def rank(source: Source) -> tuple[bool, bool, bool, bool]:
        looks_right = _PASSPORT_LIKE.search(f"{source.file.parent.name}/{source.file.name}")
        return bool(source.method), source.role != "enrolment", source.medium != "digital", not looks_right

    return sorted(sources, key=rank)
