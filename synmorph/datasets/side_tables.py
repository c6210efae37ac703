"""Arrays that belong to images: latents, landmarks and embeddings. Each table is a folder of Parquet files."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder

LATENTS = "latents"
LANDMARKS = "landmarks"
_FOLDERS_OF_TABLES = ("embeddings", "quality")


def embeddings_table(fingerprint: str) -> str:
    return f"embeddings/{fingerprint}"


def embedding_among(vectors: Mapping[str, Floats]) -> Floats:
    """Of a generated image's entries in the side tables, return the one from the recogniser that checked it."""
    return next(vector for table, vector in vectors.items() if table.startswith(embeddings_table("")))


def list_tables(folder: Folder) -> list[str]:
    nested = [f"{top}/{name}" for top in _FOLDERS_OF_TABLES for name in folder.list(top) if "." not in name[:1]]
    return [LATENTS, LANDMARKS, *nested]


def list_files(folder: Folder, table: str) -> list[str]:
    """Return the names of a table's files, without their suffix."""
    return [
        name.removesuffix(".parquet") for name in folder.list(table) if name.endswith(".parquet") and name[0] != "."
    ]


def write_vectors(
    folder: Folder, table: str, name: str, vectors: Mapping[str, Floats], hashes: Mapping[str, str]
) -> str:
    """Store arrays flat, each with its image's id and hash, and return the SHA-256 of the file."""
    values = pa.array([np.ravel(vector).astype(np.float32) for vector in vectors.values()], pa.list_(pa.float32()))
    ids, sha256 = pa.array(vectors, pa.string()), pa.array([hashes[key] for key in vectors], pa.string())
    return write_side_file(folder, table, name, pa.table({"id": ids, "sha256": sha256, "vector": values}))


def write_side_file(folder: Folder, table: str, name: str, entries: pa.Table) -> str:
    pq.write_table(entries, buffer := pa.BufferOutputStream(), compression="zstd", use_dictionary=False)
    folder.write(f"{table}/{name}.parquet", data := buffer.getvalue().to_pybytes())
    return hashlib.sha256(data).hexdigest()


def read_vectors(folder: Folder, table: str, names: Iterable[str] | None = None) -> dict[str, Floats]:
    """Return the arrays by image id, from the named files of a table or from all."""
    vectors: dict[str, Floats] = {}
    for name in list_files(folder, table) if names is None else names:
        try:
            stored = folder.read_parquet(f"{table}/{name}.parquet")
            vectors.update(zip(stored["id"].to_pylist(), stored["vector"].to_numpy(), strict=True))
        except (SynmorphError, KeyError) as error:
            raise SynmorphError(
                f"{folder}/{table}/{name}.parquet is missing or damaged. Run `synmorph repair`."
            ) from error
    return vectors
