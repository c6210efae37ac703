"""A dataset with as many rows, shards and pairs for each person as SynMorph's, but almost no pixels."""

import hashlib
import json
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa

import synmorph
from synmorph.config.build import load_config
from synmorph.datasets.info import Step
from synmorph.datasets.ledger import Ledger, entries_table
from synmorph.datasets.manifest import SCHEMA, write_manifest
from synmorph.datasets.pair_table import PairTable
from synmorph.datasets.shard import ShardRecord
from synmorph.datasets.side_tables import LANDMARKS, LATENTS, list_tables, read_vectors, write_vectors
from synmorph.io.folder import Folder
from synmorph.pipeline.order import stages_of
from synmorph.pipeline.pairing import pairing_settings
from synmorph.pipeline.stage import digest

MATED = {"ifgs": 63, "ifgd": 90, "frpca": 55}
PAIRS = 91  # for each person, which makes 300 rows
PEOPLE_AT_ONCE = 200
SETTINGS = {
    "check_models": False,
    "identities": {"dev": 0, "test": 0},
    "mated": {kind: {"count": 1} for kind in MATED},
    "controls": 0,
    "morphs": {"methods": "ubo", "any_parent": False},
}
"""What a person who is really added gets. The made-up people have far more."""


def identity(number: int) -> str:
    return f"mobilestylegan-0-{'fm'[number % 2]}{number:06d}"


def write_made_up_dataset(location: Path, rows: int) -> int:
    """Return the number of people. The images of the first of them are not on the disk, so that it can be removed.

    All bases share one small picture, and all other rows one tiny file. A column of random digits stands in for the
    bulk of real hashes. Only the bases have side tables.
    """
    folder, people = Folder(location), rows // 600 * 2
    real = synmorph.build(location / ".real", settings=SETTINGS, identities=1, until="identities")
    small = cv2.resize(real.image(real.manifest["path"][0]), (128, 128), interpolation=cv2.INTER_AREA)
    files = {"images/base.png": real.info.encoder(small), "images/other.png": b"no image"}
    for path, data in files.items():
        folder.write(path, data)
    hashes = {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}

    config = load_config(settings=SETTINGS | {"identities.count": people})
    stages = {stage.name: stage.settings_hash for group in stages_of(config, False) for stage in group}
    bases, rng = [f"{identity(number)}-base" for number in range(people)], np.random.default_rng(0)
    tables = {}
    for table in list_tables(real.folder):
        [vector] = read_vectors(real.folder, table).values()
        made_up = {LANDMARKS: np.tile(vector / 8, (people, 1))}.get(table, rng.standard_normal((people, len(vector))))
        vectors = dict(zip(bases, made_up + vector * (table == LATENTS), strict=True))
        tables[table] = write_vectors(folder, table, "base", vectors, dict.fromkeys(bases, hashes["images/base.png"]))

    pairs = [(n, (n + 2 * step) % people) for n in range(people) for step in range(1, PAIRS + 1)]
    table = PairTable.empty(digest(pairing_settings(config, False)))
    table.add_cohort(
        list(map(identity, range(people))), [((identity(a), bases[a]), (identity(b), bases[b])) for a, b in pairs]
    )
    table.write(folder)

    entries = [entries_table([(ShardRecord("base", "base", stages["base"], tables=tables), bases)])]

    def batches():
        for start in range(0, people, PEOPLE_AT_ONCE):
            numbers, records, shards = range(start, min(start + PEOPLE_AT_ONCE, people)), [], []
            for number, person in ((number, identity(number)) for number in numbers):
                records.append((bases[number], "base", person, None, None, None))
                for kind, count in MATED.items():
                    ids = [f"{person}-{kind}{n:02d}" for n in range(count)]
                    records += [(key, kind, person, None, None, None) for key in ids]
                    shards.append((ShardRecord(f"{kind}-{person}", kind, stages[kind], digest([bases[number]])), ids))
            for at in range(start * PAIRS, numbers.stop * PAIRS, 8):
                morphs = [
                    (f"ubo-{bases[a]}+{bases[b]}", "morph", identity(a), identity(b), bases[a], bases[b])
                    for a, b in pairs[at : at + 8]
                ]
                inputs = digest([key for morph in morphs for key in morph[4:]])
                shards.append(
                    (
                        ShardRecord(f"morph-ubo-{at:07d}", "morph-ubo", stages["morph-ubo"], inputs),
                        [morph[0] for morph in morphs],
                    )
                )
                records += morphs
            entries.append(entries_table(shards))
            yield _rows(records, hashes, rng)

    write_manifest(folder, SCHEMA.append(pa.field("digits", pa.string())), batches())
    Ledger.of(entries).write(folder)
    stored = json.loads(config.model_dump_json())
    real.info.model_copy(update={"config": stored, "steps": [Step.of("build", config=stored)]}).write(folder)
    return people


def _rows(records: list[tuple], hashes: dict[str, str], rng: np.random.Generator) -> pa.Table:
    rows = pd.DataFrame(records, columns=["id", "kind", "identity", "identity_b", "parent_a", "parent_b"])
    is_morph, path = rows["kind"] == "morph", np.where(rows["kind"] == "base", *hashes)
    first = (rows[["identity", "identity_b"]] == identity(0)).any(axis=1)
    rows = rows.assign(
        path=np.where(first, "images/" + rows["id"] + ".png", path),
        sha256=pd.Series(path).map(hashes),
        label=np.where(is_morph, "morph", "bonafide"),
        method=pd.Series("ubo", rows.index).where(is_morph),
        gender=np.where(rows["identity"].str.contains("-f"), "female", "male"),
        digits=np.frombuffer(rng.bytes(32 * len(rows)).hex().encode(), "S64").astype(str),
    )
    return pa.Table.from_pandas(rows.assign(role="enrolment", split="train", source="mobilestylegan", medium="digital"))
