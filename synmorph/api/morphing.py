"""Morph two photos."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from synmorph.arrays import Image
from synmorph.config.build import load_config
from synmorph.errors import SynmorphError
from synmorph.faces.acquisition import acquire
from synmorph.faces.photo import Photo
from synmorph.io.files import write_file
from synmorph.io.outputs import check_output
from synmorph.io.png import encode_png
from synmorph.morphing.method import ParentPair
from synmorph.runtime.executor import Resource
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
    morpher = config.photo_morpher(method)
    if out is not None:
        if Path(out).suffix.lower() != ".png":
            raise SynmorphError(f"A morph is saved as a PNG, so {out} must end in .png.")
        check_output(out, [photo for photo in (a, b) if isinstance(photo, str | os.PathLike)])
    store.require(morpher.models)
    if morpher.method.resource is not Resource.CORE:
        from synmorph.runtime.devices import choose_device  # a landmark morph never waits for torch

        device = choose_device(device)
    toolkit = shared_toolkit(device or "cpu")
    first = acquire(toolkit.face_locator, a, _name(a, "The first photo"))
    second = acquire(toolkit.face_locator, b, _name(b, "The second photo"))
    [made] = morpher.morph(toolkit, [ParentPair(first, second, alpha, config.seed)])
    if out is not None:
        write_file(Path(out), encode_png(made.image, morpher.method.source_type))
    return made.image


def _name(photo: Photo, otherwise: str) -> str:
    return str(photo) if isinstance(photo, str | Path) else otherwise
