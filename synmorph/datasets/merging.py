"""Copy several datasets into one, with every column and side table."""

import hashlib
from collections.abc import Sequence
from functools import partial

import pandas as pd
import pyarrow as pa

from synmorph.datasets.contents import Contents
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.descendants import descendants
from synmorph.datasets.feature_cache import PREFIX
from synmorph.datasets.features import embedding, gather_features
from synmorph.datasets.info import INFO, DatasetInfo, Step
from synmorph.datasets.integrity import DamagedDataset, read_checked
from synmorph.datasets.ledger import Entry, Ledger, entries_table
from synmorph.datasets.look_alikes import RECOGNISER
from synmorph.datasets.manifest import MANIFEST, is_among, joint_schema, write_manifest
from synmorph.datasets.overlap import People, people_to_leave_out
from synmorph.datasets.publish import publish
from synmorph.datasets.shard import ShardRecord, write_part
from synmorph.datasets.side_tables import list_files, list_tables, write_side_file
from synmorph.datasets.verify import bad_tables
from synmorph.io.folder import Folder
from synmorph.runtime.executor import Executor
from synmorph.runtime.progress import progress
from synmorph.runtime.threads import map_in_threads

MARKER = ".merging"
"""It holds a hash of the inputs while a merge is under way."""


def merge(executor: Executor, datasets: Sequence[Dataset], out: Folder) -> tuple[Dataset, dict[str, str]]:
    """Return the merged dataset, and the people who were left out with the reasons. The caller holds `out`'s lock."""
    inputs = hashlib.sha256(
        b"".join(hashlib.sha256(one.folder.read(MANIFEST)).digest() for one in datasets)
    ).hexdigest()
    finished = _claim(out, inputs)
    sources = [Contents(one.folder) for one in datasets]
    for contents in sources:
        if damaged := next(bad_tables(contents), None):
            raise DamagedDataset(f"In {contents.folder}, {damaged}. `synmorph repair` mends it.")
    kept, left_out = _choose_rows(executor, datasets, sources)
    if finished:
        return Dataset(out.location), left_out

    resuming = out.exists(MARKER)
    out.write(MARKER, inputs.encode())
    entries: list[Entry] = []
    with progress("Merging", sum(map(len, kept))) as advance:
        for number, (contents, rows) in enumerate(zip(sources, kept, strict=True)):
            files = zip(rows["path"].to_pylist(), rows["sha256"].to_pylist(), strict=True)
            for _ in map_in_threads(partial(_copy_image, contents.folder, out, resuming), files):
                advance(1)
            entries += _copy_tables(contents, rows, out, f"m{number}-")
    write_manifest(out, joint_schema(rows.schema for rows in kept), kept)
    Ledger.of([entries_table(entries)]).write(out)
    dataset = publish(out, _describe([one.info for one in datasets], inputs, len(left_out)))
    out.delete(MARKER)
    return dataset, left_out


def _claim(out: Folder, inputs: str) -> bool:
    """Refuse a folder that holds anything but this merge, and say whether that is finished."""
    if out.exists(MARKER) and out.read(MARKER).decode() == inputs:
        return False
    if out.exists(INFO) and any(step.get("inputs") == inputs for step in DatasetInfo.read(out).steps[:1]):
        return True
    out.require_empty()
    return False


def _choose_rows(
    executor: Executor, datasets: Sequence[Dataset], sources: Sequence[Contents]
) -> tuple[list[pa.Table], dict[str, str]]:
    columns = ["id", "sha256", "identity", "identity_b", "split"]
    kept, left_out, earlier = [], dict[str, str](), People(pd.DataFrame(columns=columns, dtype="str"), {})
    for dataset, contents in zip(datasets, sources, strict=True):
        rows = dataset.manifest
        photos = rows[rows["kind"].isin(["base", "photo"])].dropna(subset="identity").sort_values("role", kind="stable")
        photos = photos.groupby("identity").head(2)  # the second serves where the first shows no usable face
        found = gather_features(executor, dataset.folder, photos, [embedding(RECOGNISER)])[0][RECOGNISER]
        usable = photos[photos["id"].isin(list(found))].drop_duplicates("identity")
        later = People(rows[columns], {one.identity: found[one.id] for one in usable.itertuples()})

        others = [one.info for one in datasets if one is not dataset and one.info.removed]
        reasons = people_to_leave_out(earlier, later, str(dataset.folder), dataset.is_synthetic)
        withdrawn = {key for key in (rows["id"] if others else ()) if any(info.is_removed(key) for info in others)}
        for person in later.splits:
            if any(info.is_removed(person) for info in others):
                reasons[person] = "was removed from another of the datasets"
        gone = descendants(contents, set(reasons), withdrawn)["id"].to_pylist() if reasons or withdrawn else []
        kept.append(dataset.stored.select(~is_among("id", [*gone, *earlier.rows["id"]])))
        faces = {person: face for person, face in later.faces.items() if person not in reasons}
        earlier = People(pd.concat([earlier.rows, kept[-1].select(columns).to_pandas()]), {**faces, **earlier.faces})
        left_out |= {person: f"{reason} ({dataset.folder})" for person, reason in reasons.items()}
    return kept, left_out


def _copy_image(source: Folder, out: Folder, resuming: bool, file: tuple[str, str]) -> None:
    path, sha256 = file
    if not (resuming and out.exists(path)):  # a file appears whole or not at all
        out.write(path, read_checked(source, path, sha256))


def _copy_tables(contents: Contents, rows: pa.Table, out: Folder, prefix: str) -> list[Entry]:
    """Copy the kept rows' parts and side tables under new names, and return their entries for the ledger."""
    source, places = contents.folder, {key: place for place, key in enumerate(rows["id"].to_pylist())}

    def copy_file(table: str, name: str, new_name: str) -> str | None:
        entries = source.read_parquet(f"{table}/{name}.parquet")
        entries = entries.filter(pa.array([key in places for key in entries["id"].to_pylist()], pa.bool_()))
        return write_side_file(out, table, new_name, entries) if len(entries) else None

    def copy_shard(entry: Entry) -> Entry | None:
        record, ids = entry[0], [key for key in entry[1] if key in places]
        if not ids:
            return None
        tables = {table: copy_file(table, record.name, prefix + record.name) for table in record.tables}
        record = ShardRecord(prefix + record.name, record.stage, tables=tables)
        write_part(out, record, rows.take([places[key] for key in ids]))
        return record, ids

    for table in list_tables(source):
        for name in list_files(source, table):
            if name.startswith(PREFIX):
                copy_file(table, name, f"{name}-{prefix[:-1]}")
    return list(filter(None, map_in_threads(copy_shard, contents.ledger.entries())))


def _describe(members: Sequence[DatasetInfo], inputs: str, left_out: int) -> DatasetInfo:
    """The members' own descriptions are kept for `repair`, less whatever in them names real people."""
    members = [member.model_copy(deep=True) for member in members]
    for member in members:
        if member.imported:
            member.rejections = {}
        if member.imported and member.config:
            member.config["pairs"]["listed"] = None
    marks = {member.source_type for member in members}
    return DatasetInfo(
        imported={"layout": "merged"} if any(member.imported for member in members) else None,
        source_type=marks.pop() if len(marks) == 1 else None,
        compressed=all(member.compressed for member in members),
        models={name: sha256 for member in reversed(members) for name, sha256 in member.models.items()},
        steps=[Step.of("merge", inputs=inputs, left_out=left_out)],
        removed=[one for member in members for one in member.removed],
        members=members,
    )
