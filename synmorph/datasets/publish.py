"""Enter finished shards into the manifest, and bring the dataset's description up to date."""

import json
from collections import Counter

from synmorph.datasets.card import write_card
from synmorph.datasets.contents import Contents
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.ledger import Ledger, entries_table
from synmorph.datasets.manifest import write_manifest
from synmorph.io.folder import Folder


def publish(folder: Folder, info: DatasetInfo, contents: Contents | None = None) -> Dataset:
    """The manifest only gains rows, so a user's edits to it are kept. An importer sets `info.rejections` itself."""
    contents = contents or Contents(folder)
    waiting = [contents.unpublished[name] for name in sorted(contents.unpublished)]
    ledger = Ledger.of(contents.ledger.batches(), [entries_table(waiting)]) if waiting else contents.ledger
    if not info.imported and not info.members:
        info.rejections = _rejections(ledger)
    info.write(folder)
    if waiting or contents.manifest is None:
        write_manifest(folder, contents.schema, contents.batches())
    if waiting or not contents.ledger_is_stored:
        ledger.write(folder)
    dataset = Dataset(folder.location)
    write_card(dataset)
    return dataset


def _rejections(ledger: Ledger) -> dict[str, int]:
    total = Counter[str]()
    for (counted,), shards in Counter(ledger.column("rejections")).items():
        total.update({reason: shards * count for reason, count in json.loads(counted).items()})
    return dict(sorted(total.items()))
