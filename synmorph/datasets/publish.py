"""Turn finished shards into a dataset that can be read."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from synmorph.datasets.card import write_card
from synmorph.datasets.dataset import Dataset
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import MANIFEST
from synmorph.datasets.shard import finished_shards, read_part
from synmorph.io.folder import Folder


def publish(folder: Folder, info: DatasetInfo) -> Dataset:
    _join_parts(folder, info)
    dataset = Dataset(folder.location)
    write_card(dataset)
    return dataset


def _join_parts(folder: Folder, info: DatasetInfo) -> None:
    with ThreadPoolExecutor() as threads:
        parts = list(threads.map(lambda name: read_part(folder, name), finished_shards(folder)))
    rejections = sum((counted for _, counted, _ in parts), Counter())
    info.model_copy(update={"rejections": dict(sorted(rejections.items()))}).write(folder)
    manifest = pa.concat_tables((rows for rows, _, _ in parts), promote_options="default")
    folder.write_parquet(MANIFEST, manifest)
