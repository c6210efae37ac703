"""Delete what an interrupted build wrote for shards that it did not finish."""

from synmorph.datasets.contents import PENDING, Contents
from synmorph.datasets.info import DatasetInfo
from synmorph.datasets.manifest import RECONSTRUCTED, is_among
from synmorph.datasets.side_tables import LATENTS, list_files


def interrupted_methods(contents: Contents) -> list[str]:
    """Name the morph methods that an interrupted build was asked for."""
    config = DatasetInfo.read(contents.folder, PENDING).config if contents.folder.exists(PENDING) else None
    return config["morphs"]["methods"] if config else []


def discard_leftovers(contents: Contents) -> None:
    """This lists every morph, so it is for when the interrupted work is given up, not for when it is resumed."""
    folder, starts = contents.folder, tuple(f"{name}-" for name in interrupted_methods(contents))
    if not starts:
        return
    paths = [f"{top}/{path}" for top in ("images/morph", "images/control") for path in folder.list(top, recursive=True)]
    files = {path.rpartition("/")[2].removesuffix(".png"): path for path in paths}
    stray = {key for key in files if (key.startswith(starts) and "+" in key) or key.endswith(f"-{RECONSTRUCTED}")}
    stray -= {key for _, ids in contents.holding(stray) for key in ids}
    stray -= set(contents.select(is_among("id", stray), ["id"])["id"].to_pylist())
    for key in stray:
        folder.delete(files[key])
    recovered = None in {hashed for hashes in contents.stage_settings().values() for hashed in hashes}
    for name in [] if recovered else list_files(folder, LATENTS):  # a recovered ledger may not name every file
        if name.startswith(("morph-", "projection-")) and name not in contents.inputs:
            folder.delete(f"{LATENTS}/{name}.parquet")
