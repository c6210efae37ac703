"""Read what earlier releases stored. Each format version has one step, which leads to the next.

A step gives every setting that the next version added the value that repeats the old behaviour, in the config and in
the recipe. A manifest needs no step: a column that it lacks reads as null.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 2

Document = dict[str, Any]


def _from_1_to_2(document: Document) -> Document:
    config = document.get("config")
    if config:  # projection used MIPGAN's losses
        losses = ("recogniser", "perceptual", "size", "exact_every", "perceptual_weight")
        config["morphs"]["projection"] = {key: config["morphs"]["mipgan"][key] for key in losses}
    generated = config and not document.get("imported")
    return document | {"steps": [{"action": "build", "until": None, "config": config}] if generated else []}


_STEPS: dict[int, Callable[[Document], Document]] = {1: _from_1_to_2}


def upgrade_info(document: Document) -> Document:
    """Bring the contents of a `dataset.json` up to today's format."""
    for version in range(document["format_version"], FORMAT_VERSION):
        document = _STEPS[version](document) | {"format_version": version + 1}
    return document


def upgrade_part(name: str, part: pa.Table) -> Document:
    """Return the fields of a part's `ShardRecord`. In format 1, its name gave its stage, and it had no hashes."""
    notes = part.schema.metadata
    if b"shard" in notes:
        return json.loads(notes[b"shard"])
    numbered = re.match(r"(import|morph-.+?)-\d{7,8}", name)
    if numbered:
        stage, name = numbered[1], numbered[0]
    else:
        stage, name = shard_of_row(part.slice(0, 1).to_pylist()[0]) if len(part) else (name.partition("-")[0], name)
    rejections, tables = (json.loads(notes[note]) for note in (b"rejections", b"side_tables"))
    return {"name": name, "stage": stage, "rejections": rejections, "tables": dict.fromkeys(tables)}


def shard_of_row(row: Mapping[str, Any]) -> tuple[str, str]:
    """Return a row's stage and its shard's name, for when no part records them. A numbered name cannot be recovered."""
    if row["kind"] == "photo" or (
        row["kind"] == "morph" and not row["id"].startswith(f"{row['method']}-{row['parent_a']}+")
    ):
        return "import", "import-recovered"
    if row["kind"] == "morph":
        return f"morph-{row['method']}", f"morph-{row['method']}-recovered"
    if row["kind"] == "control":
        reconstructed = row["id"] == f"{row['parent_a']}-reconstructed"
        stage, key = ("projection", row["parent_a"]) if reconstructed else ("control", f"{row['identity']}-base")
        return stage, f"{stage}-{key}"
    return row["kind"], "base" if row["kind"] == "base" else f"{row['kind']}-{row['identity']}"


def rows_published(card: str) -> int | None:
    """Return how many rows the manifest had when synmorph last wrote it. In format 1, only the card says so."""
    found = re.search(r"^([\d,]+) images of ", card, re.MULTILINE)
    return int(found[1].replace(",", "")) if found else None
