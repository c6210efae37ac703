"""Take people and images out of a dataset for good, with everything that derives from them."""

from collections.abc import Sequence

from synmorph.datasets.contents import PENDING, Contents
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.descendants import descendants, resolve_names
from synmorph.datasets.importing.rejections import forget_rejections
from synmorph.datasets.importing.sources import ORIGINAL, ORIGINAL_SHA256
from synmorph.datasets.info import DatasetInfo, Step
from synmorph.datasets.leftovers import discard_leftovers
from synmorph.datasets.manifest import ManifestRow, to_rows
from synmorph.datasets.purging import DERIVED, JOURNAL, Removal, RemovalJournal, carry_out
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder


def remove(folder: Folder, identities: Sequence[str], images: Sequence[str], dry_run: bool = False) -> Removal:
    """Remove the people and images, unless it is a dry run. The caller holds the lock."""
    info, contents = Dataset(folder.location).info, Contents(folder)
    if contents.unpublished or folder.list("candidates", recursive=True):
        raise SynmorphError(f"A build or an import in {folder} was interrupted. Run it again, and then remove.")
    people, ids = resolve_names(contents, info, identities, images)
    rows = to_rows(descendants(contents, people, ids)) if people or ids else []
    derived = [name for name in DERIVED if rows and folder.exists(name)]
    removal = Removal(identities=sorted(people), images={row.id: row.path for row in rows}, derived=derived)
    if rows and not dry_run:
        discard_leftovers(contents)
        folder.delete(PENDING)
        if not contents.ledger_is_stored:  # once the manifest has changed, it could not be worked out the same way
            contents.ledger.write(folder)
        pairs_changed = _forget(info, people, ids, rows)
        unpaired = people | {str(row.identity) for row in rows if row.kind == "photo" and row.role == "enrolment"}
        journal = RemovalJournal(removal=removal, unpaired=sorted(unpaired), info=info, pairs_changed=pairs_changed)
        folder.write(JOURNAL, journal.model_dump_json().encode())
        carry_out(contents, journal, resuming=False)
    return removal


def _forget(info: DatasetInfo, people: set[str], ids: set[str], rows: Sequence[ManifestRow]) -> bool:
    """Leave only salted hashes of real people in the description. Return whether a list of pairs named any."""
    originals = [row for row in rows if row.extra.get(ORIGINAL)]
    contents = [value for row in originals for value in (row.sha256, row.extra.get(ORIGINAL_SHA256)) if value]
    info.note_removed([*people, *(row.id for row in rows), *contents])
    named = {} if info.imported else {"identities": sorted(people), "images": sorted(ids)}
    info.steps.append(Step.of("remove", removed=len(rows), **named))
    forget_rejections(info, rows)
    listed = info.config["pairs"]["listed"] if info.imported and info.config else None
    kept = [pair for pair in listed or () if people.isdisjoint(pair)]
    if info.config and listed and kept != listed:
        info.config["pairs"]["listed"] = kept
        return True
    return False
