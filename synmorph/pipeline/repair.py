"""Make again whatever `verify` finds missing or damaged: originals first, and then what was made from them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from synmorph.arrays import Floats
from synmorph.config.build import Config
from synmorph.datasets.card import write_card
from synmorph.datasets.contents import Contents
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.features import gather_features
from synmorph.datasets.importing.originals import reimport
from synmorph.datasets.info import DatasetInfo, Step
from synmorph.datasets.ledger import LEDGER, Entry
from synmorph.datasets.manifest import (
    MANIFEST,
    RECONSTRUCTED,
    DamagedManifest,
    ManifestRow,
    is_among,
    to_rows,
    to_table,
    write_manifest,
)
from synmorph.datasets.publish import publish
from synmorph.datasets.shard import IMPORT, DamagedPart, ShardRecord, read_part, write_part
from synmorph.datasets.side_tables import LANDMARKS, LATENTS, read_vectors, write_vectors
from synmorph.datasets.verify import bad_images, bad_tables
from synmorph.errors import SynmorphError
from synmorph.identities.subject import Subject
from synmorph.io.folder import PARTIAL, Folder
from synmorph.io.settings import validate
from synmorph.pipeline.parents import StoredParent
from synmorph.pipeline.plan import required_models
from synmorph.pipeline.recipes import follow_recipe
from synmorph.pipeline.remaking import Order, mated_latents, remake
from synmorph.pipeline.resuming import info_to_resume, model_hashes
from synmorph.runtime.executor import Executor, Resource
from synmorph.runtime.progress import progress
from synmorph.weights import store

_ORDER = (("base",), ("ifgs", "ifgd", "frpca"), ("control",), ("morph",))
"""Each group of kinds is made only from the groups before it."""


@dataclass
class Repairs:
    """What a repair did, by the path of each file."""

    restored: list[str] = field(default_factory=list)
    """Images that came back with their old hash, and tables that were written again."""
    changed: list[str] = field(default_factory=list)
    """Images that were made anew with other pixels. The manifest has their new hashes."""
    discarded: list[str] = field(default_factory=list)
    """Damaged files that are made again when they are needed, such as cached features."""
    lost: dict[str, str] = field(default_factory=dict)
    """What cannot be had, with the reason."""

    @property
    def ok(self) -> bool:
        return not self.lost


def repair(executor: Executor, folder: Folder) -> Repairs:
    """The caller holds the lock. A repair that is interrupted loses nothing, and the next one finds what is left."""
    repairs = Repairs()
    _Repair(executor, _restore_manifest(folder, repairs), repairs).run()
    return repairs


def _restore_manifest(folder: Folder, repairs: Repairs) -> Contents:
    """A folder with neither a manifest nor a ledger holds an unfinished build, which is repaired as it stands."""
    info = DatasetInfo.read(folder)
    with suppress(DamagedManifest):
        contents = Contents(folder)
        for _ in contents.batches():
            pass
        if contents.manifest is not None or not folder.exists(LEDGER):
            return contents
    contents = Contents(folder, from_parts=True)
    if not contents.unpublished:
        raise SynmorphError(f"{folder}/{MANIFEST} is damaged, and there are no parts to restore it from.")
    publish(folder, info, contents)
    repairs.restored.append(MANIFEST)
    return Contents(folder)


class _Repair:
    def __init__(self, executor: Executor, contents: Contents, repairs: Repairs) -> None:
        self.executor, self.contents, self.folder, self.repairs = executor, contents, contents.folder, repairs
        self.info = info_to_resume(contents)
        self.rows: dict[str, ManifestRow] = {}
        self.shards: dict[str, Entry] = {}  # by the id of each of their images
        self.vectors = defaultdict[str, dict[str, Floats]](dict)  # by table and image id
        self.new_hashes: dict[str, str] = {}
        self.configs: dict[int, Config] = {}
        self.bad_files = {bad.path for bad in bad_tables(contents)}
        paths = [bad.path for bad in bad_images(contents)]
        self.lost_images = (
            set(contents.select(is_among("path", paths), ["id", "path"])["id"].to_pylist()) if paths else set()
        )

    def run(self) -> None:
        names = pa.array({path.rpartition("/")[2].removesuffix(".parquet") for path in self.bad_files}, pa.string())
        entries = [*self.contents.ledger.entries(pc.field("name").isin(names)), *self.contents.unpublished.values()]
        broken = [entry for entry in entries if self.bad_files & set(_side_files(entry).values())]
        for path in sorted(self.bad_files - {path for entry in broken for path in _side_files(entry).values()}):
            self.folder.delete(path)
            self.repairs.discarded.append(path)
        todo = self._load(self.lost_images | {key for _, ids in broken for key in ids})
        related = {key for row in todo for key in _made_from(row)}
        self._load(related - self.rows.keys())

        for row in todo:
            if row.id not in self.shards:
                self.repairs.lost[row.path] = "synmorph did not make it"
        todo = [row for row in todo if row.id in self.shards]
        self._import_again([row for row in todo if self._stage(row) == IMPORT])
        for kinds in _ORDER:
            self._make_again([row for row in todo if row.kind in kinds and self._stage(row) != IMPORT])
        self._record({entry[0].name: entry for entry in [*broken, *(self.shards[key] for key in self.new_hashes)]})

    def _load(self, ids: set[str]) -> list[ManifestRow]:
        """Read these images' rows, and what is sound of their shards' side tables."""
        if not ids:
            return []
        rows = to_rows(self.contents.select(is_among("id", ids)))
        self.rows |= {row.id: row for row in rows}
        for entry in self.contents.holding(ids):
            self.shards |= dict.fromkeys(entry[1], entry)
            for table, path in _side_files(entry).items():
                if path not in self.bad_files:
                    self.vectors[table] = read_vectors(self.folder, table, [entry[0].name]) | self.vectors[table]
        return rows

    def _stage(self, row: ManifestRow) -> str:
        return self.shards[row.id][0].stage

    def _maker(self, row: ManifestRow) -> DatasetInfo:
        return self.info.member_of(self.shards[row.id][0].name)

    def _config(self, row: ManifestRow) -> Config:
        """Return the settings that made a row, once the models that it names are known to be the same files."""
        if id(maker := self._maker(row)) not in self.configs:
            config = self.configs[id(maker)] = validate(Config, maker.config or {})
            store.require(required_models(config, generating=not maker.imported))
            model_hashes(maker, config)
        return self.configs[id(maker)]

    def _import_again(self, rows: Sequence[ManifestRow]) -> None:
        by_maker = defaultdict[int, list[ManifestRow]](list)
        for row in rows:
            by_maker[id(self._maker(row))].append(row)
        for alike in by_maker.values():
            maker = self._maker(alike[0])
            for row, image in zip(alike, reimport(self.folder, maker, alike), strict=True):
                if isinstance(image, str):
                    self.repairs.lost[row.path] = image
                else:
                    self.folder.write(row.path, png := maker.encoder(image))
                    self._note(row, hashlib.sha256(png).hexdigest())

    def _make_again(self, rows: Sequence[ManifestRow]) -> None:
        self._recover_latents([row for row in rows if row.kind not in ("control", "morph")])
        self._locate_photos({key for row in rows for key in (row.parent_a, row.parent_b) if key in self.rows})
        orders = defaultdict[Resource, list[Order]](list)
        for row in rows:
            parents = [key for key in (row.parent_a, row.parent_b) if key]
            if unusable := [key for key in parents if key not in self.rows or self.rows[key].path in self.repairs.lost]:
                self.repairs.lost |= (
                    {row.path: f"it was made from {unusable[0]}, which is lost"} if row.id in self.lost_images else {}
                )
                continue
            known, config = [self._parent(key) for key in parents], self._config(row)
            order = Order(
                row,
                config,
                self._maker(row).encoder,
                row.id in self.lost_images,
                self.vectors[LATENTS].get(row.id),
                known,
            )
            orders[_resource(row, config)].append(order)
        for resource, alike in orders.items():
            with progress("Repairing", len(alike)) as advance:
                for place, result in self.executor.map(remake, [(self.folder, order) for order in alike], resource):
                    self._take(alike[place].row, result)
                    advance(1)

    def _take(self, row: ManifestRow, result: tuple[str, dict[str, Floats]] | str) -> None:
        if isinstance(result, str):
            self.repairs.lost |= {row.path: result} if row.id in self.lost_images else {}
            return
        for table, vector in result[1].items():
            if row.id not in self.vectors[table] or result[0] != row.sha256:
                self.vectors[table][row.id] = vector.astype("float32")  # as it is stored
        if row.id in self.lost_images:
            self._note(row, result[0])

    def _note(self, row: ManifestRow, sha256: str) -> None:
        (self.repairs.restored if sha256 == row.sha256 else self.repairs.changed).append(row.path)
        if sha256 != row.sha256:
            self.new_hashes[row.id], self.rows[row.id] = sha256, replace(row, sha256=sha256)

    def _parent(self, key: str) -> StoredParent:
        latent = self.vectors[LATENTS].get(key, self.vectors[LATENTS].get(f"{key}-{RECONSTRUCTED}"))
        return StoredParent(self.rows[key], self.vectors[LANDMARKS].get(key), latent)

    def _locate_photos(self, ids: Iterable[str | None]) -> None:
        rows = [self.rows[str(key)] for key in ids]
        if photos := [row for row in rows if row.kind == "photo" and row.path not in self.repairs.lost]:
            self.vectors[LANDMARKS] |= gather_features(self.executor, self.folder, to_table(photos).to_pandas(), [])[0][
                LANDMARKS
            ]

    def _recover_latents(self, rows: Sequence[ManifestRow]) -> None:
        """Bases are chosen again from the recipe, and mated samples are drawn again from their base."""
        latents = self.vectors[LATENTS]
        lacking = [row for row in rows if row.id not in latents]
        for maker in {id(one): one for one in (self._maker(row) for row in lacking if row.kind == "base")}.values():
            scratch = self.folder / f"{PARTIAL}/bases-{id(maker)}"
            with suppress(SynmorphError):  # the latents are then named as lost
                again = follow_recipe(self.executor, scratch, _with_a_step(maker), until="identities")
                found, hashes = again.latents(), dict(zip(again.manifest["id"], again.manifest["sha256"], strict=True))
                latents |= {row.id: found[row.id] for row in lacking if hashes.get(row.id) == row.sha256}
        tasks = {}
        for row in lacking:
            if row.kind != "base" and (base := f"{row.identity}-base") in latents and base in self.rows:
                vectors = {table: known[base] for table, known in self.vectors.items() if base in known}
                sampler = self._config(row).mated_sampler(row.kind)  # type: ignore[arg-type]
                with suppress(KeyError, StopIteration):  # the base's landmarks or embedding could not be had
                    tasks[row.kind, base] = sampler, Subject.of(self.rows[base], vectors)
        for _, drawn in self.executor.map(mated_latents, list(tasks.values()), Resource.GPU_SHARE):
            latents |= {row.id: drawn[row.id, row.edits] for row in lacking if (row.id, row.edits) in drawn}

    def _record(self, shards: dict[str, Entry]) -> None:
        """Write the side tables, the parts, the ledger and last the manifest, whose old hashes mark what is left."""
        if not shards:
            return
        self.rows |= {
            row.id: row
            for row in to_rows(
                self.contents.select(
                    is_among("id", {key for _, ids in shards.values() for key in ids} - self.rows.keys())
                )
            )
        }
        mended: dict[str, Entry | None] = {name: self._mend_shard(*entry) for name, entry in shards.items()}
        if self.contents.manifest is None:
            return
        self.contents.ledger.replacing(
            {name: entry for name, entry in mended.items() if name not in self.contents.unpublished}
        ).write(self.folder)
        if self.new_hashes:
            manifest = self.contents.manifest
            write_manifest(self.folder, manifest.schema, map(self._with_new_hashes, manifest.batches()))
        write_card(Dataset(self.folder.location))

    def _mend_shard(self, record: ShardRecord, ids: Sequence[str]) -> Entry:
        present, tables = [key for key in ids if key in self.rows], dict(record.tables)
        for table, path in _side_files((record, ids)).items():
            # A sound file of latents is never rewritten: a kill could leave it looking damaged, and it is the original.
            if path not in self.bad_files and table == LATENTS and not record.stage.startswith("morph-"):
                continue
            if absent := [key for key in present if key not in self.vectors[table]]:
                self.repairs.lost[path] = f"the entry of {absent[0]} cannot be made again"
                continue
            vectors, hashes = (
                {key: self.vectors[table][key] for key in present},
                {key: self.rows[key].sha256 for key in present},
            )
            tables[table] = write_vectors(self.folder, table, record.name, vectors, hashes)
            self.repairs.restored += [path] * (path in self.bad_files)
        record = replace(record, tables=tables)
        with suppress(FileNotFoundError, DamagedPart):
            write_part(self.folder, record, self._with_new_hashes(read_part(self.folder, record.name)[1]))
        return record, ids

    def _with_new_hashes(self, rows: pa.Table) -> pa.Table:
        ids, hashes = (pa.array(list(values), pa.string()) for values in (self.new_hashes, self.new_hashes.values()))
        updated = pc.coalesce(hashes.take(pc.index_in(rows["id"], ids)), rows["sha256"])
        return rows.set_column(rows.schema.get_field_index("sha256"), "sha256", updated)


def _side_files(entry: Entry) -> dict[str, str]:
    return {table: f"{table}/{entry[0].name}.parquet" for table in entry[0].tables}


def _made_from(row: ManifestRow) -> list[str]:
    """Name the images whose pixels or vectors it may take to make a row again."""
    parents = [key for key in (row.parent_a, row.parent_b) if key]
    return [*parents, *(f"{key}-{RECONSTRUCTED}" for key in parents), f"{row.identity}-base"]


def _resource(row: ManifestRow, config: Config) -> Resource:
    if row.kind == "morph":
        return config.method(str(row.method)).resource
    if row.kind == "control":
        return Resource.GPU if row.processing == RECONSTRUCTED else Resource.CORE
    return Resource.GPU_SHARE


def _with_a_step(info: DatasetInfo) -> DatasetInfo:
    """A first build that is unfinished has no step yet."""
    return info.model_copy(update={"steps": info.steps or [Step.of("build", config=info.config)]})
