"""What the names of files say: which published set they come from, whom they show, and a morph's two parents."""

import re
from collections.abc import Collection, Sequence

from synmorph.datasets.importing.sources import Source, clean_name

_FERET, _FRGC = r"\d{5}_\d{6}_[a-z]{2}(?:_[a-z](?![a-z]))?", r"\d{5}d\d+"
_PHOTOS = {"frll": r"\d{3}_0[38]", "feret": _FERET, "frgc": _FRGC}
"""For each set of people from which morphs are published, how it names a photo."""
_PARENTS = {"frll": r"\d{3}(?:_0[38])?", "feret": _FERET, "frgc": _FRGC, "smdd": r"img\d+"}


def published_people(sources: Sequence[Source], by_morphs: bool) -> set[str]:
    """Return the sets of people whose way of naming is used by most of the files in some folder."""
    stems: dict[object, list[Source]] = {}
    for source in sources:
        stems.setdefault(source.file.parent if by_morphs else None, []).append(source)
    found = set()
    for group in stems.values():
        photos = [source.file.stem for source in group if not source.method]
        morphs = [source.file.stem for source in group if source.method and by_morphs]
        for people, pattern in _PHOTOS.items():
            fitting = sum(bool(re.match(rf"{pattern}(?!\d)", stem)) for stem in photos)
            fitting += sum(bool(_published_parents(stem, people)) for stem in morphs)
            if fitting > (len(photos) + len(morphs)) / 2:
                found.add(people)
    return found


def identify(sources: Sequence[Source], people: str | None, trusted: bool) -> None:
    """Fill in identities and parents from the files' names. `people` is the published set, if that is known.

    Unless the layout is `trusted`, a bona fide's name is taken for a person only if the morphs' names bear that out.
    """
    photos = {source: source.identity or person_in(source.file.stem) for source in sources if not source.method}
    by_stem = {(source.medium, clean_name(source.file.stem)): source for source in photos}
    known = {name: name for name in photos.values()} | {stem: photos[source] for (_, stem), source in by_stem.items()}
    morphs = {source: _parents(source, people, known) for source in sources if source.method}
    if not (trusted or people or 2 * sum(map(bool, morphs.values())) >= max(len(morphs), 1)):
        return
    for source, name in photos.items():
        source.identity = name
    for source, halves in morphs.items():
        if halves:
            source.identity, source.identity_b = (known.get(half) or person_in(half) for half in halves)
            a, b = (by_stem.get((source.medium, half)) for half in halves)
            source.parent_a, source.parent_b = a.file if a else None, b.file if b else None


def person_in(stem: str) -> str:
    """FRLL's 001_03, FERET's 00002_940928_fa, FRGC's 02463d256 and SMDD's img000184 all start with the person."""
    leading = re.match(r"(img)?\d+", stem)
    return leading[0] if leading else clean_name(stem)


def two_people_in(name: str, known: Collection[str]) -> tuple[str, str] | None:
    """Cut a morph's name where both halves name a person or a photo."""
    name = re.sub(r"(?i)^(morph(ed)?|m)[-_ ]+", "", clean_name(name))
    for text in (name, re.sub(r"^\D+", "", name)):
        for cut in re.finditer(r"[-_+ ]+((vs|and)[-_ ]+)?", text):
            halves = text[: cut.start()], text[cut.end() :]
            if all(half in known or person_in(half) in known for half in halves):
                return halves
    return None


def _parents(morph: Source, people: str | None, known: Collection[str]) -> tuple[str, str] | None:
    published = _published_parents(morph.file.stem, people) if people in _PARENTS else None
    return published or two_people_in(morph.file.stem, known) or two_people_in(morph.file.parent.name, known)


def _published_parents(stem: str, people: str | None) -> tuple[str, str] | None:
    parent = _PARENTS[str(people)]
    match = re.match(rf"\D*?({parent})[-_]+(?:(?:vs|and)[-_]+)?({parent})(?!\d)", stem)
    return (match[1], match[2]) if match else None
