"""Find out in a minute or two whether a long run will work."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synmorph.actors.pool import Pool
from synmorph.actors.resources import Resources
from synmorph.config.build import load_config
from synmorph.health.check import Check
from synmorph.health.doctor import diagnose


def doctor(
    preset: str | None = None,
    *,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    recognisers: Sequence[str] = (),
    resources: Resources | None = None,
) -> list[Check]:
    """Check the nodes, the storage at `out`, the models that this build needs, and how each model present behaves.

    `recognisers` adds a user's own. Nothing is downloaded on this machine.
    """
    wanted = load_config(preset, config, settings)
    with Pool(resources) as pool:
        return diagnose(pool, wanted, out, recognisers)
