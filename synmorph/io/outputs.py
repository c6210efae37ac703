"""The check that stands before every file that a user names as an output."""

import os
from collections.abc import Iterable
from pathlib import Path

from synmorph.errors import SynmorphError

_OWN_FILES = {
    "dataset.json": (
        "a dataset",
        {"manifest.parquet", "shards.parquet", "pairs.parquet", "readme.md", "contact-sheet.jpg"}
        | {"images", "parts", "candidates", "latents", "landmarks", "embeddings", "quality", "cache"},
    ),
    "model.json": ("a trained detector", {"weights.safetensors", "readme.md"}),
}
"""By the file that marks a folder as synmorph's: what the folder is, and the other names in it that belong to it."""


def check_output(out: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str] | None] = ()) -> None:
    """Refuse an output that is a folder, one of the `inputs` under any name, or part of a dataset or a detector."""
    path = Path(out)
    if path.is_dir():
        raise SynmorphError(f"{out} is a folder. Name a file for the output.")
    if path.is_file() and any(one and _same_file(path, one) for one in inputs):
        raise SynmorphError(f"{out} is one of the inputs. Choose another name for the output.")
    path = path.resolve()
    for folder in path.parents:
        name = path.relative_to(folder).parts[0].lower()
        for mark, (noun, others) in _OWN_FILES.items():
            if (name == mark or name in others) and (folder / mark).is_file():
                raise SynmorphError(f"{out} belongs to {noun} in {folder}. Choose another name for the output.")


def _same_file(path: Path, other: str | os.PathLike[str]) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):  # an input that is not there cannot be replaced
        return False
