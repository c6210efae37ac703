"""The distance under which a recogniser calls two faces one person. A threshold never carries over to another."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import PositiveFloat

from synmorph.errors import SynmorphError
from synmorph.io.files import write_file
from synmorph.io.settings import Section, validate
from synmorph.io.text import read_text

SHIPPED = Path(__file__).with_name("operating_points.json")


class Threshold(Section):
    distance: PositiveFloat
    """It is measured in the recogniser's own metric."""
    fmr: float | None = None
    """The false match rate that it was set for."""
    pairs: int | None = None
    """How many non-mated pairs it was set on."""
    source: str = "given by the user"


def read_thresholds(path: str | Path | None = None) -> dict[str, Threshold]:
    """Return each recogniser's threshold: the one in the file `path` if it has one, or else the shipped one."""
    thresholds: dict[str, Threshold] = {}
    for file in filter(None, (SHIPPED, path)):
        try:
            entries = json.loads(read_text(file, megabytes=1)).items()
        except (ValueError, AttributeError) as error:
            raise SynmorphError(f"{file} is not a file from `synmorph calibrate thresholds`: {error}") from error
        thresholds |= {name: validate(Threshold, entry) for name, entry in entries}
    return thresholds


def write_thresholds(thresholds: Mapping[str, Threshold], path: str | Path) -> None:
    document = {name: threshold.model_dump() for name, threshold in thresholds.items()}
    write_file(Path(path), json.dumps(document, indent=2).encode() + b"\n")
