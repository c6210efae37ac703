"""Find what must go when a person or an image is removed."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synmorph.datasets.contents import Contents
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import SCHEMA, conform, id_hashes, is_among
from synmorph.datasets.shard import DamagedPart, read_part
from synmorph.errors import SynmorphError

_NAMING = ["id", "path", "kind", "identity", "identity_b", "source"]


def resolve_names(
    contents: Contents, info: DatasetInfo, identities: Sequence[str], images: Sequence[str]
) -> tuple[set[str], set[str]]:
    """Return the identities and image ids that the user means. A name that was removed before is passed over.

    An imported person may be named without the prefix, and an image by its path. A base stands for its person.
    """
    prefixes = _prefixes(info)
    spellings = {name: [name, *(f"{prefix}-{name}" for prefix in prefixes)] for name in identities}
    every = [spelling for options in spellings.values() for spelling in options]
    named = is_among("identity", every) | is_among("identity_b", every)
    rows = contents.select(named | is_among("id", images) | is_among("path", images), _NAMING).to_pylist()
    present = {row[column] for row in rows for column in ("identity", "identity_b")}
    people, ids = set[str](), set[str]()
    for name, options in spellings.items():
        found = [name] if name in present else [option for option in options if option in present]
        if len(found) > 1:
            raise SynmorphError(f"{name} could mean {' or '.join(found)}. Give the whole identity.")
        if not found and not info.is_removed(*options):
            raise SynmorphError(f"{contents.folder} has no identity {name!r}. Its manifest lists them.")
        people.update(found)
    for name in images:
        matching = [row for row in rows if name in (row["id"], row["path"])]
        if not matching and not info.is_removed(name, name.rpartition("/")[2].removesuffix(".png")):
            raise SynmorphError(f"{contents.folder} has no image {name!r}. Give an id or a path from its manifest.")
        people.update(row["identity"] for row in matching if row["kind"] == "base")
        ids.update(row["id"] for row in matching if row["kind"] != "base")
    return people, ids


def descendants(contents: Contents, identities: set[str], images: set[str]) -> pa.Table:
    """Return the rows of these people and images, and of all that was made from them.

    A row that a user dropped from the manifest is among them, since its file still shows the person.
    """
    dropped, ids, count = _dropped_rows(contents), set(images), -1
    people = is_among("identity", identities) | is_among("identity_b", identities)
    links = ["id", "identity", "identity_b", "parent_a", "parent_b"]
    while count != len(ids):
        count, where = len(ids), people | is_among("id", ids) | is_among("parent_a", ids) | is_among("parent_b", ids)
        ids.update(contents.select(where, links)["id"].to_pylist(), dropped.filter(where)["id"].to_pylist())
    rows = contents.select(is_among("id", ids))
    return pa.concat_tables([rows, conform(dropped.filter(is_among("id", ids)), rows.schema)])


def _dropped_rows(contents: Contents) -> pa.Table:
    listed = sum(pc.sum(pc.list_value_length(batch["ids"])).as_py() or 0 for batch in contents.ledger.batches(["ids"]))
    tables = [SCHEMA.empty_table()]
    if listed > contents.count:
        present = np.sort(np.concatenate([id_hashes(batch["id"]) for batch in contents.batches(["id"])]))
        absent: list[str] = []
        for batch in contents.ledger.batches(["ids"]):
            ids = pc.list_flatten(batch["ids"])
            hashes = id_hashes(ids)
            absent += ids.filter(present.searchsorted(hashes) == present.searchsorted(hashes, "right")).to_pylist()
        for record, _ in contents.ledger.holding(absent):
            with suppress(FileNotFoundError, DamagedPart):
                tables.append(
                    conform(read_part(contents.folder, record.name)[1], SCHEMA).filter(is_among("id", absent))
                )
    return pa.concat_tables(tables)


def _prefixes(info: DatasetInfo) -> Iterable[str]:
    sources = [(info.imported or {}).get("source"), *(step.get("source") for step in info.steps)]
    return {*filter(None, sources), *(prefix for member in info.members for prefix in _prefixes(member))}
