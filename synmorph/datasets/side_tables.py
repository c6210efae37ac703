"""Arrays that belong to images: latents, landmarks, embeddings. Each table is a folder of Parquet parts."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from synmorph.arrays import Floats
from synmorph.io.folder import Folder

LATENTS = "latents"
LANDMARKS = "landmarks"


def embeddings_table(fingerprint: str) -> str:
    return f"embeddings/{fingerprint}"


def embedding_among(vectors: Mapping[str, Floats]) -> Floats:
    """Of a generated image's entries in the side tables, the one from the recogniser that checked it."""
    return next(vector for table, vector in vectors.items() if table.startswith(embeddings_table("")))


def write_vectors(folder: Folder, table: str, part: str, vectors: Mapping[str, Floats]) -> None:
    """`vectors` maps image ids to arrays, which are stored flat. An empty one records a failure to acquire."""
    values = pa.array([np.ravel(vector).astype(np.float32) for vector in vectors.values()], pa.list_(pa.float32()))
    folder.write_parquet(f"{table}/{part}.parquet", pa.table({"id": pa.array(vectors, pa.string()), "vector": values}))


def read_vectors(folder: Folder, table: str, parts: Iterable[str] | None = None) -> dict[str, Floats]:
    """From the named parts, or from all."""
    vectors: dict[str, Floats] = {}
    for name in folder.list(table) if parts is None else (f"{part}.parquet" for part in parts):
        if name.endswith(".parquet") and not name.startswith("."):
            stored = folder.read_parquet(f"{table}/{name}")
            vectors.update(zip(stored["id"].to_pylist(), stored["vector"].to_numpy(), strict=True))
    return vectors
