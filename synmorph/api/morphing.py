"""Morph two photos."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synmorph.arrays import Image
from synmorph.config.build import GENERATIVE, load_config
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.faces.photo import Photo
from synmorph.io.files import write_file
from synmorph.io.png import SourceType, encode_png
from synmorph.morphing.photos import morph_photos, morphing_models
from synmorph.toolkit import shared_toolkit
from synmorph.weights import store


def morph(
    a: Photo,
    b: Photo,
    out: str | Path | None = None,
    *,
    method: str = "ubo",
    alpha: float = 0.5,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str | None = None,
) -> Image:
    """The morph as an RGB array, also saved as a PNG if `out` is given. `alpha` is the share of `b`.

    A landmark morph has the size and background of the parent with the larger share; at 0.5, of `a`. `latent` and
    `mipgan` give the generator's square, after `morphs.projection_steps` steps for each photo.
    """
    config = load_config(preset, None, {**(settings or {}), "morphs.methods": [method], "morphs.alpha": alpha})
    if out is not None:
        _check_target(Path(out), a, b)
    store.require(morphing_models(config))
    if method in GENERATIVE:
        from synmorph.runtime.devices import choose_device  # a landmark morph never waits for torch

        device = choose_device(device)
    toolkit = shared_toolkit(device or "cpu")
    parents = (
        acquire(toolkit.face_locator, a, _name(a, "The first photo")),
        acquire(toolkit.face_locator, b, _name(b, "The second photo")),
    )
    image = morph_photos(toolkit, config, method, *parents, alpha)
    if out is not None:
        write_file(Path(out), encode_png(image, SourceType.GENERATED if method in GENERATIVE else SourceType.COMPOSITE))
    return image


def _name(photo: Photo, otherwise: str) -> str:
    return str(photo) if isinstance(photo, str | Path) else otherwise


def _check_target(out: Path, *parents: Photo) -> None:
    if out.suffix.lower() != ".png":
        raise SynmorphError(f"A morph is saved as a PNG, so {out} must end in .png.")
    if any(isinstance(parent, str | Path) and Path(parent).resolve() == out.resolve() for parent in parents):
        raise SynmorphError(f"{out} is one of the two photos. Choose another name for the morph.")
