"""Work out from a tree of folders which photos are morphs, whom they show, and in which split they lie.

A label is never guessed. Where a folder holds photos and its place does not say what they are, the import is refused.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from synmorph.datasets.exporting.record import ExportRecord
from synmorph.datasets.importing import vocabulary
from synmorph.datasets.importing.file_names import identify, published_people, two_people_in
from synmorph.datasets.importing.folder_names import SUGGESTS_MORPHS, TOOLS, is_side_view, meaning
from synmorph.datasets.importing.listed import read_export
from synmorph.datasets.importing.originals import file_head
from synmorph.datasets.importing.sources import Listing, Source, clean_name
from synmorph.datasets.info import INFO
from synmorph.datasets.manifest import MANIFEST
from synmorph.errors import FailureToAcquire, SynmorphError
from synmorph.faces.photo import pages_of, photos_in, upright_size
from synmorph.io.folder import Folder
from synmorph.io.png import written_by_synmorph
from synmorph.io.text import read_text

PUBLISHED = ("smdd", "amsl", "idiap", "mad22", "frll")
LAYOUTS = ("auto", "people", "classes", *PUBLISHED)
REMEDY = (
    "Put bona fides under bonafide/ and morphs under morph/, or list the photos with --table. "
    "If every folder is one person's bona fide photos, give --layout people."
)

Folders = dict[Path, tuple[str, ...]]
"""For each file, the names of the folders between the imported one and it."""


def read_layout(root: Path, layout: str) -> Listing:
    if layout not in LAYOUTS:
        raise SynmorphError(f"There is no layout {layout!r}. Choose from: {', '.join(LAYOUTS)}.")
    if (root / INFO).is_file() and (root / MANIFEST).is_file():
        raise SynmorphError(f"{root} is a dataset already. Join datasets with `synmorph merge`.")
    if root.is_dir() and (record := ExportRecord.read(Folder(root))):
        if not record.finished:
            raise SynmorphError(f"{root} is an unfinished export. Run its `synmorph export` again to finish it.")
        return read_export(root, record)

    folders = {file: file.relative_to(root).parts[:-1] for file in photos_in(root)}
    if layout == "people" or (layout == "auto" and not _has_classes(folders)):
        listing = _by_person(root, folders, asserted=layout == "people")
    else:
        listing = _by_class(root, folders, layout)
    if not listing.sources:
        raise SynmorphError(f"{root} has no photos in the folders of the {listing.layout} layout. {REMEDY}")
    return listing


def _has_classes(folders: Folders) -> bool:
    """A folder such as `raw/` counts only above the people, but one of morphs counts anywhere."""
    for names in set(folders.values()):
        for place, found in enumerate(map(meaning, names)):
            above = all(meaning(name).describes for name in names[:place])
            if found.label == "morph" or found.layout or (found.label and above):
                return True
    return False


def _by_person(root: Path, folders: Folders, asserted: bool) -> Listing:
    """Read `<identity>/<photo>`, which may lie under folders such as `train/`. `asserted` means the user said so."""
    depth, nested = 0, set(folders.values()) - {()}
    while nested and all(len(names) > depth + asserted and meaning(names[depth]).describes for names in nested):
        depth += 1
    listing, homeless = Listing("people", [], clean_name(root.resolve().name)), []
    for file, names in folders.items():
        if len(names) <= depth:
            homeless.append(file)
            continue
        source = _described(file, [*names[:depth], *names[depth + 1 :]])
        source.identity, source.split = clean_name(names[depth]), _split_of(file, names[:depth])
        listing.sources.append(source)
    if stray := _first_photo(homeless):
        advice = f"Arrange photos as {root}/<identity>/<photo>, or under bonafide/ and morph/, or give --table."
        raise SynmorphError(f"{stray} lies in no person's folder. {advice}")
    listing.left_out = dict.fromkeys(homeless, "not a photo")
    if not asserted:
        if meaning(root.resolve().name).label == "morph" and meaning(root.resolve().name).layout != "idiap":
            raise SynmorphError(f"{root} may hold morphs, by its name. {REMEDY}")
        _refuse_morph_names({source.file: folders[source.file] for source in listing.sources})
        _refuse_groups(root, [names for names in nested if len(names) > depth], depth)
    return listing


def _refuse_groups(root: Path, nested: Sequence[tuple[str, ...]], depth: int) -> None:
    """Refuse a folder that would become one person, but seems to hold many."""
    inside = defaultdict(set)
    for names in nested:
        inside[names[: depth + 1]].add(names[depth + 1 : depth + 2])
    for names, subfolders in sorted(inside.items()):
        name = names[-1].lower()
        is_category = (meaning(name).describes and name not in ("dev", "val")) or (
            name in vocabulary.GENDERS and len(name) > 3
        )
        people = [sub for sub in subfolders if sub and not meaning(sub[0]).describes]
        if is_category or (len(people) > 1 and () not in subfolders):
            raise SynmorphError(
                f"{root.joinpath(*names)} may hold several people, and would become one. If it does, import it by "
                "itself or give --table. If it is one person, give --layout people."
            )


def _by_class(root: Path, folders: Folders, asked: str) -> Listing:
    """Read folders that give the label, as a published set has them or as `bonafide/` beside `morph/`."""
    # A folder around the whole set, such as `morphs/` around `raw/` and `morph_opencv/`, gives no label.
    nested = set(folders.values()) - {()}
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*nested, strict=False))))
    skip = shared if any(len({meaning(name).label for name in names} - {None}) > 1 for names in nested) else 0

    listing, unlabelled, below = Listing(asked, [], clean_name(root.resolve().name)), [], {}
    for file, names in folders.items():
        places = [place for place, name in enumerate(names) if place >= skip and meaning(name).label]
        if any(map(is_side_view, names)):
            listing.left_out[file] = "a side view"
        elif not places or len({meaning(names[place]).label for place in places}) > 1:
            unlabelled.append(file)
        elif _is_cropped_copy(root, names[: places[0] + 1]):
            listing.left_out[file] = "a cropped copy of another folder's photo"
        else:
            listing.sources.append(source := _classed(root, file, names, places))
            below[source] = names[places[0] + 1 :]
    if stray := _first_photo(file for file in unlabelled if file.parent != root):
        raise SynmorphError(f"{stray.parent} holds photos, but its name does not say if they are morphs. {REMEDY}")
    listing.left_out |= dict.fromkeys(unlabelled, "in no folder that gives a label")
    _refuse_morph_names({source.file: names for source, names in below.items() if not source.method})

    found = {meaning(name).layout for names in nested for name in names}
    if asked in PUBLISHED and asked not in found and not (asked in ("idiap", "mad22") and listing.sources):
        raise SynmorphError(f"{root} has none of the folders of the {asked} layout. See docs/importing.md.")
    listing.layout = next((name for name in PUBLISHED if name in found), "classes") if asked == "auto" else asked
    _name_people(root, listing, asked)
    _name_tools(listing.sources, below)
    if listing.layout == "smdd":
        _read_smdd(root, listing)
    return listing


def _classed(root: Path, file: Path, names: Sequence[str], places: Sequence[int]) -> Source:
    """Describe a file whose folders at `places` give its label."""
    source = _described(file, names)
    source.split = _split_of(file, names)
    if vocabulary.PRINT_SCAN.search(root.name):
        source.medium = "print-scan"
    if meaning(names[places[0]]).label == "morph":
        tools = [meaning(names[place]).method for place in places]
        source.method = next(filter(None, reversed(tools)), "unknown")
    else:
        source.identity = _first_undescribed(names[places[0] :])
    return source


def _name_people(root: Path, listing: Listing, asked: str) -> None:
    """Choose the identities' prefix, which sets of the same people must share, and read them from the files' names."""
    sources, layout = listing.sources, listing.layout
    found = published_people(sources, by_morphs=layout in ("idiap", "mad22"))
    if len(found) > 1:
        raise SynmorphError(f"{root} holds people of {' and '.join(sorted(found))}. Import each set in turn.")
    people = {"smdd": "smdd", "amsl": "frll", "frll": "frll"}.get(layout) or next(iter(found), None)
    if not people and layout == "idiap" and sources:
        named = re.search("frll|feret|frgc|facelab", str(sources[0].file.parent.relative_to(root.parent)).lower())
        people = named[0].replace("facelab", "frll") if named else None
    people = people or ("frll" if asked == "mad22" else None)
    if not people and layout == "mad22":
        listing.layout = "classes"

    # With no bona fides beside it, a folder such as `morph_study/` need not be named after a tool.
    tools = {source.method for source in sources}
    is_lone = len(tools) == 1 and not re.fullmatch(f"{TOOLS}|stylegan2?", str(*tools))
    if asked == "auto" and layout == "idiap" and is_lone and not people:
        raise SynmorphError(f"{sources[0].file.parent} may hold morphs, but has no bona fides beside it. {REMEDY}")
    listing.prefix = people or listing.prefix
    identify(sources, people, trusted=asked == "idiap")


def _name_tools(sources: Sequence[Source], below: dict[Source, tuple[str, ...]]) -> None:
    """Take the tool from `morph/<tool>/`. A subfolder that is named after people is no tool."""
    people = {name for source in sources for name in source.people}
    for source in sources:
        name = _first_undescribed(below[source]) if source.method == "unknown" else None
        if name and people.isdisjoint([name, *re.split(r"[-_+ ]+", name)]) and not two_people_in(name, people):
            source.method = name.lower()


def _read_smdd(root: Path, listing: Listing) -> None:
    """Add what SMDD's publishers say of it, unless synmorph exported the folder from another dataset."""
    listing.is_smdd = not any(written_by_synmorph(file_head(source.file)) for source in listing.sources[:1])
    listing.prefix = "smdd" if listing.is_smdd else clean_name(root.resolve().name)
    boxes = {}
    for text in root.rglob("[!.]*.txt"):
        for cells in map(str.split, read_text(text).splitlines()):
            if len(cells) == 15:  # a path, x1 x2 y1 y2, and five points
                path, (x1, x2, y1, y2) = Path(cells[0].replace("\\", "/")), cells[1:5]
                boxes[path.parent.name, path.name] = f"{x1} {y1} {x2} {y2}"
    for source in listing.sources:
        file = source.file
        source.extra = {"box": boxes.get((file.parent.name, file.name)) or boxes.get(("", file.name))}
        if listing.is_smdd and source.method == "unknown":
            source.method = "opencv"


def _described(file: Path, names: Sequence[str]) -> Source:
    found = [meaning(name) for name in names]
    source = Source(file, None, role=next((one.role for one in found if one.role), None))
    source.medium = "print-scan" if any(one.scanned for one in found) else "digital"
    return source


def _split_of(file: Path, names: Sequence[str]) -> str | None:
    if len(splits := {split for name in names if (split := meaning(name).split)}) > 1:
        raise SynmorphError(f"{file.parent} names two splits, {' and '.join(sorted(splits))}. Give --table.")
    return next(iter(splits), None)


def _first_undescribed(names: Sequence[str]) -> str | None:
    return next((clean_name(name) for name in names if not meaning(name).describes), None)


def _is_cropped_copy(root: Path, names: Sequence[str]) -> bool:
    whole = re.sub("(?i)_cropped$", "", names[-1])
    return whole != names[-1] and root.joinpath(*names[:-1], whole).is_dir()


def _refuse_morph_names(bona_fides: Folders) -> None:
    suspect = (
        file
        for file, names in bona_fides.items()
        if any(SUGGESTS_MORPHS.search(name) and meaning(name).label != "bonafide" for name in (*names, file.stem))
    )
    if file := _first_photo(suspect):
        raise SynmorphError(f"{file} would be bona fide, but its path says that it may be a morph. {REMEDY}")


def _first_photo(files: Iterable[Path]) -> Path | None:
    for file in files:
        with suppress(FailureToAcquire):
            upright_size(pages_of(file)[0])
            return file
    return None
