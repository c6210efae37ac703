"""What a morph method is. A new one takes a subclass, and a line in `catalogue.METHODS`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from synmorph.arrays import Floats, Image
from synmorph.faces.face import FaceImage
from synmorph.io.png import SourceType
from synmorph.io.settings import Section
from synmorph.runtime.executor import Resource
from synmorph.toolkit import Toolkit
from synmorph.weights import store
from synmorph.weights.records import ModelRecord


@dataclass(frozen=True)
class ParentPair:
    a: FaceImage
    b: FaceImage
    alpha: float
    """The share of `b`."""
    seed: int = 0

    @property
    def host(self) -> Literal["a", "b"]:
        """The parent in whose frame a landmark morph is made."""
        return "a" if self.alpha <= 0.5 else "b"

    def share_of_b(self, guest_share: float) -> float:
        """Turn a share of the parent who is not the host into a share of `b`."""
        return round(guest_share if self.host == "a" else 1 - guest_share, 4)


@dataclass(frozen=True)
class Morph:
    image: Image
    background: Literal["a", "b"] | None = None
    latent: Floats | None = None
    alpha: float | None = None
    """The second parent's share of the shape, if it is not the pair's alpha."""
    alpha_texture: float | None = None
    """The second parent's share of the colours, if it is not that of the shape."""
    processing: str | None = None


class MorphMethod(ABC):
    """A driver makes one to plan with, so its file imports torch only inside `morph`."""

    Settings: ClassVar[type[Section]] = Section
    """Its own settings, which users write as `morphs.<name>.<key>`."""
    has_own_section: ClassVar[bool] = True
    """If this is false, users write its settings as `morphs.<key>`."""
    resource: ClassVar[Resource] = Resource.CORE
    source_type: ClassVar[SourceType] = SourceType.COMPOSITE
    """The provenance mark of a morph that is saved on its own."""
    needs_latents: ClassVar[bool] = False
    """Whether it works on its parents' latents, so that photos must be projected first."""
    weights: ClassVar[tuple[ModelRecord, ...]] = ()
    """Pretrained files that it brings to the store."""

    def __init__(self, settings: Any, generator: str) -> None:
        self.settings, self.generator = settings, generator
        store.register(self.weights)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker constructs it anew, and so learns of its weights."""
        return type(self), (self.settings, self.generator)

    @property
    def batch(self) -> int:
        """How many pairs a shard holds. `morph` gets them all at once."""
        return 8

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the store's files that it needs."""
        return tuple(record.name for record in self.weights)

    @property
    def loss_recogniser(self) -> str | None:
        """The recogniser that its morphs are optimised for, and that therefore cannot judge them."""
        return None

    @abstractmethod
    def morph(self, toolkit: Toolkit, pairs: Sequence[ParentPair]) -> list[Morph]:
        """Return a morph for each pair."""

    def seconds(self, time: Callable[["MorphMethod"], float]) -> float:
        """Estimate how long one morph takes. `time` measures a method, and a slow one has it measure a short run."""
        return time(self)
