"""A map of a generator's W space: its mean, its principal components, and a direction for each attribute."""

import io
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from synmorph.arrays import Floats
from synmorph.errors import SynmorphError

SHIPPED = Path(__file__).with_name("ffhq_directions.npz")
SHRINKAGE = 2  # stands in for the variance beyond the stored components


@dataclass(frozen=True)
class Directions:
    mapped_probe: Floats
    """This is the `mapping_fingerprint` of the generator that they were fitted for."""
    mean: Floats
    components: Floats
    """The shape is (55, 512), and each is scaled to one standard deviation."""
    names: np.ndarray
    normals: Floats
    """The shape is (attributes, 512). An attribute's value is `normal @ (w - mean) + offset`."""
    offsets: Floats

    @classmethod
    def read(cls, path: str | Path | None = None) -> "Directions":
        try:
            with np.load(path or SHIPPED) as arrays:
                return cls(**{field.name: arrays[field.name] for field in fields(cls)})
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise SynmorphError(f"{path} is not a file from `synmorph calibrate directions`: {error}") from error

    def to_bytes(self) -> bytes:
        np.savez(file := io.BytesIO(), **asdict(self))
        return file.getvalue()

    def fit_mapping(self, mapped_probe: Floats) -> bool:
        """Say whether they were made for the generator whose `mapping_fingerprint` this is."""
        return np.allclose(mapped_probe, self.mapped_probe, atol=0.02)

    def truncate(self, w: Floats, psi: float) -> Floats:
        return self.mean + psi * (w - self.mean)

    def predict(self, w: Floats) -> dict[str, Floats]:
        """Return each attribute of one latent or of many."""
        values = (w - self.mean) @ self.normals.T + self.offsets
        return dict(zip(self.names.tolist(), values.T, strict=True))

    def edit(self, w: Floats, targets: Mapping[str, float | Floats]) -> Floats:
        """Move `w` in the likeliest way that gives it the `targets`, and leaves every other attribute as it was.

        All are solved for at once: the directions are not orthogonal, so one edit after another would undo the first.
        """
        change = [targets.get(name, value) - value for name, value in self.predict(w).items()]
        return w + self.moves @ np.array(change)

    @cached_property
    def moves(self) -> Floats:
        """Return, as (512, attributes), the step that raises each attribute by one.

        It follows W's covariance. The shortest step, along the normal, goes where no samples lie, and so changes the
        prediction far more than the face.
        """
        covariance = self.components.T @ self.components
        spread = (covariance + SHRINKAGE * covariance.diagonal().mean() * np.eye(len(covariance))) @ self.normals.T
        return spread @ np.linalg.pinv(self.normals @ spread)
