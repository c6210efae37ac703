"""Make a dataset from a user's photos."""

import os
import re
from pathlib import Path

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.importing.importer import Importer, Size, common_size, synthetic_mark
from synmorph.datasets.importing.layouts import people_prefix, read_layout, read_listing
from synmorph.datasets.importing.people import describe_people, enrolment_first, place_in_splits
from synmorph.datasets.info import INFO, DatasetInfo
from synmorph.datasets.publish import publish
from synmorph.datasets.shard import PARTS
from synmorph.errors import SynmorphError
from synmorph.identities.settings import Identities
from synmorph.io.folder import Folder
from synmorph.io.lock import sole_writer
from synmorph.io.png import SourceType
from synmorph.io.settings import validate
from synmorph.runtime.progress import say
from synmorph.runtime.seeds import derive_seed


def import_photos(
    photos: str | Path,
    out: str | os.PathLike[str],
    *,
    people: str | Path | None = None,
    layout: str = "auto",
    table: str | Path | None = None,
    source: str | None = None,
    dev: float | None = None,
    test: float | None = None,
    seed: int = 0,
    size: str = "auto",
    compress: bool = False,
) -> Dataset:
    """Copy the photos into a dataset in `out`; the originals are only read. docs/importing.md has the details."""
    root, folder = Path(photos).expanduser().absolute(), Folder(out)
    if folder.is_local and Path(folder.location).resolve().is_relative_to(root.resolve()):
        raise SynmorphError(f"{folder} lies inside {root}, which is left untouched. Choose a folder outside it.")
    layout, sources = ("table", read_listing(root, Path(table))) if table else read_layout(root, layout)

    # Morphs tie people together, so a set that has them is one test set unless the user splits it.
    whole = dev is None and test is None and any(found.method for found in sources)
    asked = {"dev": 0, "test": 1} if whole else {"dev": 0 if test == 1 else dev, "test": test}
    shares = validate(Identities, {split: share for split, share in asked.items() if share is not None})
    given = describe_people(sources, Path(people)) if people else {}
    straddling = place_in_splits(sources, given, shares.dev, shares.test, seed)
    sources = enrolment_first([found for found in sources if found.split])

    if (frame := common_size(sources) if size == "auto" else _parse_size(size)) and size == "auto":
        say(f"The classes differ in size, which a detector would learn. All are aligned to {frame[0]} x {frame[1]}.")
    prefix = source or people_prefix(root, layout)
    contents = derive_seed(*(ascii((found, found.file.exists() and found.file.stat().st_size)) for found in sources))
    info = DatasetInfo(
        imported={"source": prefix, "layout": layout, "size": frame and list(frame), "listing": f"{contents:x}"},
        source_type=SourceType.GENERATED if layout == "smdd" else synthetic_mark(sources),
        compressed=compress,
    )
    if not folder.exists(INFO):
        folder.require_empty()
    with sole_writer(folder):
        if folder.exists(INFO) and (stored := DatasetInfo.read(folder)):
            if (stored.imported, stored.compressed) != (info.imported, compress):
                raise SynmorphError(f"{folder} holds other photos, or other settings. Import into a new folder.")
            info = stored
        info.write(folder)
        importer = Importer(root, prefix, folder, frame, info)
        importer.store(sources, straddling)
        if not importer.stored:
            for name in (PARTS, INFO):
                folder.delete(name)
            raise SynmorphError(f"None of the files in {root} could be imported.")
        return publish(folder, info)


def _parse_size(size: str) -> Size | None:
    if match := re.fullmatch(r"([1-9]\d{1,3})\s*[xX]\s*([1-9]\d{1,3})", size):
        return int(match[1]), int(match[2])
    if size != "keep":
        raise SynmorphError(f"The size is auto, keep or WIDTHxHEIGHT, such as 600x800, not {size!r}.")
    return None
