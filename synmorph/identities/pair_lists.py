"""A user's table of who is to be morphed with whom."""

from pathlib import Path

from synmorph.datasets.dataset import Dataset
from synmorph.datasets.importing.sources import NameIndex
from synmorph.io import tables

_ALIASES = {"a": "identity", "identity_a": "identity", "b": "identity_b"}


def read_pairs(path: Path, dataset: Dataset) -> list[tuple[str, str]]:
    """Return the pairs of identities. People may be named with or without the dataset's prefix."""
    table = tables.read_table(path, ["identity", "identity_b"], aliases=_ALIASES)
    people = dataset.manifest[dataset.manifest["label"] == "bonafide"].dropna(subset="identity")
    splits = dict(zip(people["identity"], people["split"], strict=True))
    prefix = f"{dataset.info.imported['source']}-" if dataset.info.imported else ""
    spellings = {name: name for name in splits} | {name.removeprefix(prefix): name for name in splits}
    index, found = NameIndex(spellings), []
    for column in ("identity", "identity_b"):
        found.append(table[column].map(index.find).map(spellings))
        tables.refuse(table, column, found[-1].isna(), f"is nobody in {dataset.folder}.")
    a, b = found
    tables.refuse(table, "identity_b", a == b, "is the same person as its partner, and one person gives no morph.")
    tables.refuse(table, "identity_b", a.map(splits) != b.map(splits), "lies in another split than its partner.")
    return list(zip(a, b, strict=True))
