"""Decide everything about an import before anything is written, and refuse one that would mislead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from synmorph.datasets.importing import people
from synmorph.datasets.importing.layouts import REMEDY, read_layout
from synmorph.datasets.importing.listed import read_table_listing
from synmorph.datasets.importing.originals import common_size, examine, sizes_of
from synmorph.datasets.importing.sources import ORIGINAL, Listing, Source, relative_name
from synmorph.datasets.importing.splitting import DEV, Shares, place_in_splits
from synmorph.datasets.importing.stored import StoredPhotos
from synmorph.datasets.info import DatasetInfo, Step
from synmorph.errors import SynmorphError
from synmorph.faces.photo import Size, parse_size
from synmorph.io.png import SourceType
from synmorph.runtime.progress import say


@dataclass(frozen=True)
class Request:
    """The arguments of `import_photos`, with absolute paths."""

    photos: Path
    people: Path | None
    layout: str
    table: Path | None
    source: str | None
    dev: float | None
    test: float | None
    seed: int
    size: str
    compress: bool
    morph_label: int | None

    def __post_init__(self) -> None:
        Shares(self.dev, self.test, self.seed)
        self.asked_size()

    def asked_size(self) -> Size | None:
        return None if self.size in ("auto", "keep") else parse_size(self.size)

    def step(self, before: int, images: int) -> Step:
        """Make the recipe's record of this import, which added `images` to the `before` that were imported earlier."""
        given = {name: str(value) if isinstance(value, Path) else value for name, value in vars(self).items()}
        return Step.of("import", **given, before=before, images=images)


@dataclass(frozen=True)
class Plan:
    request: Request
    """The request, with the prefix and the shares that are in effect."""
    stored: StoredPhotos
    info: DatasetInfo
    sources: list[Source]
    """The photos that the dataset holds or is to hold, with enrolment photos first and morphs last."""
    size: Size | None
    left_out: dict[str, str]
    """By name, the reason why each other file is not imported."""


def list_photos(request: Request) -> Listing:
    """Find the photos and what is said of them, and read each file once for its hash."""
    root = request.photos
    if request.table:
        listing = read_table_listing(root, request.table, request.morph_label)
    else:
        listing = read_layout(root, request.layout)
    listing.sources = examine(root, listing.sources)
    if not request.table and request.layout != "people":
        _refuse_marked_morphs(listing.sources)
    return listing


def plan_import(request: Request, listing: Listing, stored: StoredPhotos) -> Plan:
    root, sources = request.photos, listing.sources
    prefix = request.source or stored.prefix_for(root, listing)
    known = stored.people(prefix)
    people.unify_names(sources, known, by_folder=listing.layout == "people" and not any(s.split for s in sources))
    people.link_parents(sources)
    if request.table:
        people.refuse_morphs_of_one(sources)
    given = people.describe_people(sources, request.people) if request.people else {}
    sources = stored.match(root, stored.without_removed(sources, prefix), prefix)
    _reconcile_details(sources, known, prefix)

    request = _with_shares(replace(request, source=prefix), listing, stored)
    place_in_splits(sources, given, Shares(request.dev, request.test, request.seed), stored, prefix)
    have = {row.extra[ORIGINAL] for row in stored.rows}
    left_out = {name: why for file, why in listing.left_out.items() if (name := relative_name(root, file)) not in have}
    left_out |= {s.name: "morph with parents in two splits" for s in sources if not s.split and not s.stored}
    sources = people.enrolment_first([source for source in sources if source.split or source.stored])

    size, mark = _size(request, sources, stored), _mark(listing, sources, stored)
    imported = {"source": prefix, "layout": listing.layout, "size": size and list(size)}
    info = stored.info or DatasetInfo(imported=imported, source_type=mark, compressed=request.compress)
    if request.compress and not info.compressed:
        raise SynmorphError(f"{stored.folder} holds uncompressed images, and all must be alike. Leave out --compress.")
    return Plan(request, stored, info, sources, size, left_out)


def _refuse_marked_morphs(sources: Sequence[Source]) -> None:
    """`synmorph morph` marks its output. Where every file has that mark, it says nothing of any one of them."""
    marked = [source for source in sources if not source.method and source.mark == SourceType.COMPOSITE]
    if marked and any(source.mark != SourceType.COMPOSITE for source in sources):
        raise SynmorphError(f"{marked[0].file} would be bona fide, but its metadata says it is a composite. {REMEDY}")


def _reconcile_details(sources: Sequence[Source], genders: dict[str, str | None], prefix: str) -> None:
    """Give new photos of a known person that person's gender, and say if the tables now differ from stored rows."""
    differing = []
    for source in sources:
        if row := source.stored:
            now = {"identity": source.identity and f"{prefix}-{source.identity}", "gender": source.gender}
            then = vars(row) | row.extra
            now |= {name: cell for name, cell in source.extra.items() if isinstance(then.get(name), str | None)}
            differing += [f"{name} of {source.name}" for name, cell in now.items() if cell and cell != then.get(name)]
        elif len(known := {genders.get(name) for name in source.people}) == 1:
            source.gender = known.pop() or source.gender
    if differing:
        say(f"Stored rows do not change, so {len(differing):,} details are not taken, such as the {differing[0]}.")


def _with_shares(request: Request, listing: Listing, stored: StoredPhotos) -> Request:
    """Without shares from the user, go on with those of this source's last import. SMDD needs a dev split."""
    steps = [step for step in (stored.info.steps if stored.info else ()) if step.action == "import"]
    earlier = [step for step in steps if step.get("source") == request.source]
    if request.dev is None and request.test is None and earlier:
        request = replace(request, dev=earlier[-1].get("dev"), test=earlier[-1].get("test"))
    if request.dev is None and listing.is_smdd and {"train", "dev"} & {s.split for s in listing.sources} == {"train"}:
        request = replace(request, dev=min(DEV, 1 - (request.test or 0)))
    return request


def _size(request: Request, sources: Sequence[Source], stored: StoredPhotos) -> Size | None:
    """Return the size that new photos are aligned to, or None if they are to keep their own."""
    if not stored.info:
        size = common_size(sizes_of(sources)) if request.size == "auto" else request.asked_size()
        if size and request.size == "auto":
            say(f"The classes differ in size, which a detector would learn. All are aligned to {size[0]} x {size[1]}.")
        return size
    frame = (stored.info.imported or {}).get("size")
    size = (frame[0], frame[1]) if frame else None
    if request.size != "auto" and request.asked_size() != size:
        held = f"are aligned to {size[0]}x{size[1]}" if size else "keep their own sizes"
        raise SynmorphError(f"The photos in {stored.folder} {held}. Leave out --size, or import into a new folder.")
    if request.size == "auto" and not size:
        old = [(row.method, (row.width, row.height)) for row in stored.rows]
        new = set(sizes_of(source for source in sources if not source.stored)) - set(old)
        if new and common_size([*old, *new]):
            raise SynmorphError(
                f"With these photos the classes in {stored.folder} would differ in size, which a detector would learn. "
                "Import everything into a new folder, where all are aligned to one size, or give --size keep."
            )
    return size


def _mark(listing: Listing, sources: Sequence[Source], stored: StoredPhotos) -> SourceType | None:
    """If any file is marked, all copies are: provenance is never stripped, and must not give the label away."""
    mark = SourceType.GENERATED if listing.is_smdd else next((source.mark for source in sources if source.mark), None)
    new = [source for source in sources if not source.stored]
    if stored.info and new:
        remedy = "Import them into a new folder, then `synmorph merge`."
        marked = next((source for source in new if source.mark or listing.is_smdd), None)
        if marked and not stored.info.source_type:
            raise SynmorphError(f"{marked.file} is synthetic, and {stored.folder} marks no image as such. {remedy}")
        if not mark and stored.info.source_type == SourceType.GENERATED:
            raise SynmorphError(f"{stored.folder} marks all images as generated, and these photos are not. {remedy}")
    return mark
