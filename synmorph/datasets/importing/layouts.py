"""The ways in which photos lie in a folder: by person, as a published set has them, or as a table says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synmorph.datasets.importing.sources import Source, clean_name, extras, text_or_none
from synmorph.errors import SynmorphError
from synmorph.faces.photo import photos_in
from synmorph.io import tables
from synmorph.io.text import read_text


@dataclass(frozen=True)
class Layout:
    """Patterns for the folders of a published set. A `method` group names the morphing tool."""

    bonafide: str
    morph: str
    people: str | None = None
    """The prefix of its identities, shared by the sets that show the same people."""
    method: str = "unknown"


LAYOUTS = {
    "smdd": Layout(r"os?\d+k_bf_[tde]", r"m\d+k_[tde]", "smdd", "opencv"),
    "mad22": Layout(r"bona_?fide", r"(?P<method>opencv|facemorpher|webmorph|mipgan[_-]i+|mordiff)", "frll"),
    "amsl": Layout(r"londondb_genuine.*", r"londondb_morph.*", "frll", "amsl"),
    "idiap": Layout(r"raw", r"morph_(?P<method>.+)"),
    "frll": Layout(r"(neutral|smiling)_front", r"(?!)", "frll"),
}
PRINT_SCAN = re.compile(r"print.?scan|(?<![a-z])p[&_-]?s[_-]?\d*(dpi)?(?![a-z])", re.IGNORECASE)
_SMDD_SPLITS = {"t": "train", "d": "dev", "e": "test"}


def read_layout(root: Path, layout: str) -> tuple[str, list[Source]]:
    """The layout, which `auto` works out from the folders' names, and its files."""
    if layout not in ("auto", "people", *LAYOUTS):
        raise SynmorphError(f"There is no layout {layout!r}. Choose from: auto, people, {', '.join(LAYOUTS)}.")
    files = photos_in(root)
    if layout == "auto":
        folders = {part.lower() for file in files for part in file.relative_to(root).parts[:-1]}
        layout = next((name for name in LAYOUTS if _fits(name, folders)), "people")
    sources = list(_by_person(root, files) if layout == "people" else _published(root, files, layout))
    if not sources:
        raise SynmorphError(f"{root} has none of the folders of the {layout} layout. See docs/importing.md.")
    return layout, sources


def people_prefix(root: Path, layout: str) -> str:
    named = re.search("frll|feret|frgc|facelab", root.name.lower()) if layout == "idiap" else None
    known = LAYOUTS[layout].people if layout in LAYOUTS else None
    return known or (named[0].replace("facelab", "frll") if named else clean_name(root.name))


def read_listing(root: Path, path: Path) -> list[Source]:
    """A table of `path` and `label`. Paths are relative to `root`."""
    aliases = {"image": "path", "image_path": "path", "file": "path", "type": "method", "subject": "identity"}
    table = tables.read_table(path, ["path", "label"], aliases=aliases)
    table["label"] = tables.labels(table)
    tables.refuse(table, "path", table["path"] == "", "is empty.")
    if "role" in table:
        table["role"] = table["role"].str.lower().replace({"enrollment": "enrolment", "reference": "enrolment"})
        tables.refuse(table, "role", ~table["role"].isin(["enrolment", "probe", ""]), "is not enrolment or probe.")
    sources = []
    for record in text_or_none(table):
        files = (record.pop(name, None) for name in ("path", "parent_a", "parent_b"))
        file, parent_a, parent_b = (name and root / name.replace("\\", "/") for name in files)
        method, is_morph = record.pop("method", None), record.pop("label") == "morph"
        known: dict[str, Any] = {
            name: record.pop(name, None) for name in ("identity_b", "role", "split", "gender", "capture")
        }
        assert file
        source = Source(file, record.pop("identity", None), (method or "unknown") if is_morph else None, **known)
        source.parent_a, source.parent_b = parent_a or None, parent_b or None
        source.medium = "print-scan" if PRINT_SCAN.search(record.pop("medium", None) or "") else "digital"
        source.extra = extras(record)
        sources.append(source)
    return sources


def _fits(name: str, folders: set[str]) -> bool:
    layout = LAYOUTS[name]
    patterns = [layout.bonafide] if name == "frll" else [layout.bonafide, layout.morph]
    return all(any(re.fullmatch(pattern, folder) for folder in folders) for pattern in patterns)


def _by_person(root: Path, files: list[Path]) -> Iterator[Source]:
    for file in files:
        if file.parent == root:
            raise SynmorphError(
                f"{file} lies in no person's folder. Arrange photos as {root}/<identity>/<photo>, or give --table."
            )
        yield Source(file, clean_name(file.relative_to(root).parts[0]))


def _published(root: Path, files: list[Path], name: str) -> Iterator[Source]:
    layout, boxes = LAYOUTS[name], _smdd_boxes(root) if name == "smdd" else {}
    bonafide = {file: match for file in files if (match := _folder(root, file, layout.bonafide))}
    people = {_identity(file.stem) for file in bonafide}
    photos = {(_medium(root, file), file.stem): file for file in bonafide}
    for file in files:
        if not (match := bonafide.get(file) or _folder(root, file, layout.morph)):
            continue
        source = Source(file, _identity(file.stem), medium=_medium(root, file))
        if file not in bonafide:
            halves = _parent_names(file.stem, people)
            source.method = match.groupdict().get("method", layout.method)
            source.identity, source.identity_b = (half and _identity(half) for half in halves)
            source.parent_a, source.parent_b = (photos.get((source.medium, half or "")) for half in halves)
        if name == "smdd":
            source.split = _SMDD_SPLITS[match[0][-1]]
            source.extra = {"box": boxes.get((file.parent.name, file.name)) or boxes.get(("", file.name))}
        yield source


def _folder(root: Path, file: Path, pattern: str) -> re.Match[str] | None:
    matches = (re.fullmatch(pattern, part.lower()) for part in file.relative_to(root).parts[:-1])
    return next(filter(None, matches), None)


def _medium(root: Path, file: Path) -> str:
    return "print-scan" if PRINT_SCAN.search(str(file.parent.relative_to(root.parent))) else "digital"


def _identity(stem: str) -> str:
    """FRLL's 001_03, FERET's 00002_940928_fa, FRGC's 02463d256 and SMDD's img000184 all start with the person."""
    leading = re.match(r"(img)?\d+", stem)
    return leading[0] if leading else clean_name(stem)


def _parent_names(stem: str, people: set[str]) -> tuple[str | None, str | None]:
    """Cut a morph's name where both halves name a person."""
    if len(named := re.findall(r"img\d+", stem)) == 2:  # SMDD's parents are not among its bona fide images
        return named[0], named[1]
    stem = re.sub(r"^\D+", "", stem)
    for cut in re.finditer(r"[-_]+(vs[-_]+|and[-_]+)?", stem):
        first, second = stem[: cut.start()], stem[cut.end() :]
        if {_identity(first), _identity(second)} <= people:
            return first, second
    return None, None


def _smdd_boxes(root: Path) -> dict[tuple[str, str], str]:
    """By folder and file name, as left, top, right and bottom. The files give x1 x2 y1 y2 and five points."""
    boxes = {}
    for listing in root.rglob("[!.]*.txt"):
        for cells in map(str.split, read_text(listing).splitlines()):
            if len(cells) == 15:
                path, (x1, x2, y1, y2) = Path(cells[0].replace("\\", "/")), cells[1:5]
                boxes[path.parent.name, path.name] = f"{x1} {y1} {x2} {y2}"
    return boxes
